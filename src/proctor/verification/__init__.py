"""Whether a stored run is intact, and whether its scores and submissions come out the same again."""
