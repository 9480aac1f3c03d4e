"""The state of a run: all that a training step reaches, and the snapshot that undoes one."""
