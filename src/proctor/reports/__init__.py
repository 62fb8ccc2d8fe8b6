"""Statistics over runs: pooling them into groups, summarising and comparing those, and exporting the results."""
