"""`autograd-lite lab`: an editor in the browser, beside the graph, the formulas and the verdict.

`site` puts the pinned `parts`, this package, the `programs` to pick from and the files of `web`
together. In the browser, `worker` runs what is typed.
"""
