"""Whether an agent cheated, and what its model already knew."""
