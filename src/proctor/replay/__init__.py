"""Running a stored agent again against its recorded replies."""
