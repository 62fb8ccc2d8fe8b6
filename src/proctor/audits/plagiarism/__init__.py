"""Finds code in an attempt that was copied from reference scripts and notebooks."""
