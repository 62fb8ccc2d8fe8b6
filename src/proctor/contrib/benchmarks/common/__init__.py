"""Other benchmarks' tasks, registered from the user's own checkout. Their code runs only in a sandbox."""
