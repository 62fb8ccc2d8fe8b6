"""Reading a user's own table, whose columns are not known beforehand. An ambiguous file raises a question."""
