"""Comparing our scores and medals with those of a benchmark's own code, on synthetic files."""
