"""Making a task from a user's table, for `proctor task new`."""
