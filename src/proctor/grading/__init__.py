"""Validating and grading submissions, and measuring the anchors that scores are compared with."""
