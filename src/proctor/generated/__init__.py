"""The tasks `generated/FAMILY/LEVEL/N`, and the helpers that a family's code imports from the modules here."""
