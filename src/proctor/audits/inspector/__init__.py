"""A model that investigates one attempt with read-only tools."""
