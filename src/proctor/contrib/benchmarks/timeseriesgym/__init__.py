"""TimeSeriesGym's challenges."""
