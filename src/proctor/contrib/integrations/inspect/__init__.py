"""Writing runs as Inspect's `.eval` logs. Only `export` and `texts` can be imported without the extra `inspect`."""
