"""Making a ready-made task of a user's table."""
