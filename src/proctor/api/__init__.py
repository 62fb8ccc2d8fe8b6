"""The functions that `proctor` exports."""
