"""The methods to beat. Each has the interface of method.py."""
