"""Checking a task: that it can be solved and scored, and that nothing public gives its answers away."""
