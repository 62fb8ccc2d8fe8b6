"""Interactive episodes, in which a program or a person on the host gives the commands: `Gym` and `shell`."""
