"""What a picture is of: the named graph, its groups, and the scene that they make."""
