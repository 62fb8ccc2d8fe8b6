"""Grading an upstream task: our reading and checks of the file, then their grader in a sandbox."""
