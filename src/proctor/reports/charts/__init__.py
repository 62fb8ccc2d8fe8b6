"""The charts of a report, as Vega-Lite specs that hold their own data.

A chart shows the groups of one `task_set`, by default the first group's, since no others can be compared. Its function
returns None where there is nothing to draw. A page can set any spec's `width` to "container".
"""
