"""The lab's Python side. `browser` is the entry in Pyodide, and the rest runs anywhere.

A `session` runs the program under a `watch`, which sees where nodes are made, and asks `draw`,
`derive` and `check` about the graph.
"""
