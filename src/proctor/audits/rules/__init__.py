"""The checks that need no model: a file for each rule, over the shared `evidence`."""
