"""Comparing Proctor's scores and medals with those of a benchmark's own code, on synthetic files."""
