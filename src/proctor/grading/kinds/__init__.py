"""The built-in kinds of task. Loading a task imports its kind, so each imports its graders only when it grades."""
