"""MLE-bench: its competitions and its agent folders."""
