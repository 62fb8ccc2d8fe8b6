"""The built-in metrics, on plain arrays."""
