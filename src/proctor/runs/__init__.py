"""Runs: the plan, the life of one attempt, the run folder, and executors."""
