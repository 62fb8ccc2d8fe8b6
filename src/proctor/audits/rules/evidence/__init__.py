"""Reads an attempt's record into the facts and summaries that the rules use."""
