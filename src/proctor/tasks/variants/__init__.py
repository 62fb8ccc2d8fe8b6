"""Making a variant's data from its parent's."""
