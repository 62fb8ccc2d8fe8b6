"""Finding code that was copied from references."""
