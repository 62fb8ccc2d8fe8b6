"""Experiments: a run for every combination of the settings in one file."""
