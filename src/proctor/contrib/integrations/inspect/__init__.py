"""Writing runs as Inspect's `.eval` logs. Only `evaluation` and `texts` can be imported without the extra `inspect`."""
