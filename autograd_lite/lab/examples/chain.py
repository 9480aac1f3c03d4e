"""Two neurons in a row

The smallest network that has a hidden layer. Step through its graph, and watch the chain rule take
one factor at a time.

Click a weight to give it another number, or take a step of gradient descent. Then leave a factor
out of `dz1`, and read the verdict.
"""

import autograd_lite as ag

x = ag.Value(1.0, requires_grad=False)
w1, w2 = ag.Value(1.0), ag.Value(1.0)

z1 = w1 * x
a1 = ag.sigmoid(z1)
z2 = w2 * a1
a2 = ag.sigmoid(z2)
E = (a2 - 1) ** 2

# Your own gradients: dz2 is ∂E/∂z2.
dz2 = 2 * (a2 - 1) * a2 * (1 - a2)
dw2 = dz2 * a1
dz1 = dz2 * w2 * a1 * (1 - a1)
dw1 = dz1 * x
