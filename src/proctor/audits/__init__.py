"""Checks of an attempt beyond its score: rules and an inspector that look for cheating, copied code, and a judge."""
