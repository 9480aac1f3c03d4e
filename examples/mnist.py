"""Train on MNIST: a classic 784-200-10 sigmoid network, or a modern recipe."""

import functools
import time

import numpy as np
from common import command_line, digits

import autograd_lite as ag
import nn


def classic(train, test, epochs):
    """No biases, the summed squared error, and plain descent on one image a step."""
    model = nn.MLP([784, 200, 10], bias=False, seed=0, dtype=np.float32)
    return nn.fit(
        model,
        train[0],
        nn.one_hot(train[1], 10),
        optimizer=nn.SGD(model.parameters(), 0.1),
        loss=functools.partial(nn.mse_loss, reduction="sum"),
        epochs=epochs or 3,
        batch_size=1,
        validation=(test[0], nn.one_hot(test[1], 10)),
        seed=0,
        jit=True,
    )


def modern(train, test, epochs):
    """ReLU, cross-entropy, AdamW and a cosine schedule."""
    model = nn.MLP([784, 256, 128, 10], activation="relu", seed=0, dtype=np.float32)
    optimizer = nn.AdamW(model.parameters(), 2e-3, weight_decay=0.05)
    return nn.fit(
        model,
        *train,
        optimizer=optimizer,
        loss=nn.cross_entropy,
        epochs=epochs or 10,
        batch_size=64,
        scheduler=nn.CosineAnnealingLR(optimizer, epochs or 10),
        validation=test,
        seed=0,
        jit=True,
    )


if __name__ == "__main__":
    parser = command_line(__doc__, data=True)
    parser.add_argument("--download", action="store_true", help="fetch the files into --data")
    parser.add_argument("--recipe", choices=["classic", "modern"], default="classic")
    parser.add_argument("--epochs", type=int, help="3 for the classic recipe, and 10 for the other")
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the MNIST folder with --data DIR; add --download to fill it")

    train, test = digits(options.data, download=options.download)
    recipe, start = {"classic": classic, "modern": modern}[options.recipe], time.perf_counter()
    history = recipe(train, test, options.epochs)
    for epoch, accuracy in enumerate(history.val_accuracy, start=1):
        print(f"epoch {epoch}: test accuracy {accuracy:.2%}")
    print(f"{time.perf_counter() - start:.1f} s on the {ag.jit(recipe).backend} back end")
