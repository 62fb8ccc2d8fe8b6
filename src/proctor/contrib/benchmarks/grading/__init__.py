"""Grading a table: Proctor reads and checks the file, then the benchmark's grader scores it in a sandbox."""
