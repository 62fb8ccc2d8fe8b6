"""Simple methods, each with the interface of method.py."""
