"""The shortcut in Tariq Rashid's "Make Your Own Neural Network", and his back query.

It runs on MNIST, or without --data on the 8 × 8 digits.
"""

import functools

import numpy as np
from common import command_line, digits, panels, save

import nn


def scaled(x, labels):
    """As in the book: pixels from 0.01 to 1, and targets of 0.01 and 0.99."""
    return 0.01 + 0.99 * x, 0.01 + 0.98 * nn.one_hot(labels, 10)


def network(x, seed):
    return nn.MLP([x.shape[1], 200, 10], bias=False, seed=seed, dtype=np.float32)


def likeness(model, x, y):
    """The cosine and the length ratio of the shortcut's first-layer gradient to the exact one."""
    hidden, output = nn.explain(model, x, y).layers
    # Both gradients are a signal times the same xᵀ. The book's signals are δ over −2.
    shortcut = model.layers[1].weight.data.T @ (y - output.a) * hidden.slope
    exact = hidden.delta.astype(float) / -2
    lengths = np.linalg.norm(shortcut), np.linalg.norm(exact)
    return shortcut @ exact / lengths[0] / lengths[1], lengths[0] / lengths[1]


def back_query(model, a):
    """Run a target backwards: logit, then Wᵀ, then a rescale to [0.01, 0.99], layer by layer."""
    for layer in reversed(model.layers):
        a = layer.weight.data.T @ np.log(a / (1 - a))
        a = 0.01 + 0.98 * (a - a.min()) / np.ptp(a)
    return a


def experiment(x, y, epochs):
    """`likeness` for 50 fresh networks and 50 images after training, and the trained network."""
    fresh = [likeness(network(x, i), x[i], y[i]) for i in range(50)]
    model, loss = network(x, 0), functools.partial(nn.mse_loss, reduction="sum")
    optimizer = nn.SGD(model.parameters(), 0.1)
    nn.fit(model, x, y, optimizer=optimizer, loss=loss, epochs=epochs, batch_size=1, seed=0)
    return np.array(fresh), np.array([likeness(model, x[i], y[i]) for i in range(50)]), model


if __name__ == "__main__":
    options = command_line(__doc__, data=True, epochs=3).parse_args()
    fresh, trained, model = experiment(*scaled(*digits(options.data)[0]), options.epochs)

    figure, axes = panels(1, size=(6, 4))
    for name, found, marker in (("fresh", fresh, "o"), ("trained", trained, "^")):
        axes.semilogy(*found.T, marker, alpha=0.6, label=f"{name} networks")
        cosine, ratio = np.median(found, axis=0)
        print(f"{name}: median cosine {cosine:.4f}, median length ratio {ratio:.2f}")
    axes.set(xlabel="cosine with the exact gradient", ylabel="length over the exact gradient's")
    axes.set_title("Rashid's shortcut, one image a point")
    axes.legend()
    save(figure, options.out, "rashid_shortcut.png")

    figure, grid = panels(5, 2, size=(1.7, 1.9))
    for digit, axes in enumerate(grid.flat):
        image = back_query(model, 0.01 + 0.98 * nn.one_hot(digit, 10))
        axes.imshow(image.reshape(round(len(image) ** 0.5), -1), cmap="Greys")
        axes.set(title=str(digit), xticks=[], yticks=[])
    save(figure, options.out, "back_query.png")
