"""A 2-2-1 network

Two inputs, two hidden neurons and one output, written one number at a time. Each hidden neuron gets
its share of the output's δ, through the weight that joins them.
"""

from autograd_lite import Value, sigmoid

x1, x2, y = 0.5, -1.0, 1.0
w11, w12 = Value(0.4), Value(-0.6)
w21, w22 = Value(0.9), Value(0.2)
v1, v2 = Value(0.7), Value(-0.3)

z1 = w11 * x1 + w12 * x2
z2 = w21 * x1 + w22 * x2
h1, h2 = sigmoid(z1), sigmoid(z2)
z = v1 * h1 + v2 * h2
p = sigmoid(z)
E = (p - y) ** 2

# Your own gradients. Add dw21 and dw22.
dz = 2 * (p - y) * p * (1 - p)
dv1, dv2 = dz * h1, dz * h2
dz1 = dz * v1 * h1 * (1 - h1)
dw11, dw12 = dz1 * x1, dz1 * x2
