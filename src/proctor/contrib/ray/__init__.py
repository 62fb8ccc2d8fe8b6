"""Running attempts on the nodes of a Ray cluster. Only `executor` and `nodes` know of Ray itself."""
