"""Your own program

Write a forward pass on `ag.Value` or `ag.Tensor`, and call its loss `E` or `loss`. Then write the
gradient of any node `w` as `dw`, and it is marked.

You can import `numpy`, `autograd_lite` and `nn`. What you print is shown under Output.
"""

import autograd_lite as ag

w = ag.Value(3.0)
E = w * w + w
