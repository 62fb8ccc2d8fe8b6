"""Static analysis of shell and Python: which files code touches, and where the values that it writes come from."""
