"""Signs of contamination in the scores of runs."""
