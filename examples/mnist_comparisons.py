"""Optimizers, schedulers and batch sizes on MNIST, or without --data on the 8 × 8 digits."""

from functools import partial

import numpy as np
from common import command_line, digits, panels, save

import nn


def error_rates(data, epochs, optimizer=None, scheduler=nn.ConstantLR, batch_size=64):
    (x, labels), test = data
    model = nn.MLP([x.shape[1], 64, 10], output="linear", seed=0, dtype=np.float32)
    optimizer = (optimizer or partial(nn.SGD, lr=0.1))(model.parameters())
    options = {"loss": nn.cross_entropy, "epochs": epochs, "batch_size": batch_size, "seed": 0}
    history = nn.fit(
        model,
        x,
        labels,
        optimizer=optimizer,
        scheduler=scheduler(optimizer),
        validation=test,
        **options,
    )
    return 100 * (1 - np.array(history.val_accuracy))


def comparisons(epochs):
    hasty = partial(nn.Adam, lr=0.03)
    return {
        "optimizers": {
            "descent, η = 0.1": {},
            "momentum, η = 0.1": {"optimizer": partial(nn.SGD, lr=0.1, momentum=0.9)},
            "Adam, η = 0.003": {"optimizer": partial(nn.Adam, lr=0.003)},
            "AdamW, η = 0.003": {"optimizer": partial(nn.AdamW, lr=0.003)},
        },
        "schedulers, for Adam from η = 0.03": {
            "constant": {"optimizer": hasty},
            "cosine": {
                "optimizer": hasty,
                "scheduler": partial(nn.CosineAnnealingLR, T_max=epochs),
            },
            "plateau": {"optimizer": hasty, "scheduler": partial(nn.ReduceLROnPlateau, patience=1)},
        },
        "batch sizes, for descent": {f"{n} a batch": {"batch_size": n} for n in (8, 64, 512)},
    }


if __name__ == "__main__":
    options = command_line(__doc__, data=True, epochs=10).parse_args()
    data, (figure, row) = digits(options.data), panels(3)
    for axes, (title, runs) in zip(row, comparisons(options.epochs).items(), strict=True):
        for (name, settings), marker in zip(runs.items(), "os^v", strict=False):
            errors = error_rates(data, options.epochs, **settings)
            axes.plot(range(1, len(errors) + 1), errors, marker=marker, markersize=4, label=name)
            print(f"{name}: test error {errors[-1]:.1f}%")
        axes.set(title=title, xlabel="epoch", ylabel="test error, %", ylim=(0, None))
        axes.legend()
    save(figure, options.out, "mnist_comparisons.png")
