"""Making, deriving and checking tasks."""
