"""MLE-bench: its competitions and its agent folders."""

HIDDEN_FOLDERS = ("/mlebench",)
"""Where its Docker images keep preparers and answers."""
