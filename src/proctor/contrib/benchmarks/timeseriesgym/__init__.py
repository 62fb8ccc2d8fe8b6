"""TimeSeriesGym's challenges."""

HIDDEN_FOLDERS = ("/timeseriesgym",)
"""Where its Docker images keep preparers and answers."""
