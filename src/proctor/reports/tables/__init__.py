"""The tables of a report, built once for the terminal, the viewer and exported files.

`model` words each figure and `remarks` each note. `columns` defines the figures of a group, a task and a sub-task.
`screen_tables` picks those for the terminal and the viewer, and `recipes` those for files and data frames.
The renderers are `cli.tables.print_rows`, the viewer's `parts.html`, and `formats`.
"""
