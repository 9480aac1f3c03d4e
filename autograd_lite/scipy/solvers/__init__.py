"""The rows behind `integrate` and `optimize`. SciPy solves, and a rule gives the derivatives."""
