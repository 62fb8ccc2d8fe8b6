"""Audit rules: checks for cheating that need no model, and run none of the agent's code."""
