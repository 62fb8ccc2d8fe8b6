"""Measuring a task's anchors."""
