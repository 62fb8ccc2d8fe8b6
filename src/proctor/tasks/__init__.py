"""Tasks: their folder format, the catalogue, their sources and their preparation."""
