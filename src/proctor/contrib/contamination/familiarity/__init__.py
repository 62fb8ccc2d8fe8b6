"""How well a model predicts the text of a task's documents."""
