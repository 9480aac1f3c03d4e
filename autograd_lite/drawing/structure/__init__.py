"""What a picture is of: the named graph, the tree of its items, and the scene that they make."""
