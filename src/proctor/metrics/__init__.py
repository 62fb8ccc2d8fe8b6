"""Metrics: each is a function of arrays, together with the facts that tasks, graders and checks need about it."""
