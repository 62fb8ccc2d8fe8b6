"""Tasks of other benchmarks, registered from the user's own checkout."""
