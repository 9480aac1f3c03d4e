"""A variational autoencoder, which squeezes each digit into two numbers and draws new ones."""

import math

import numpy as np
from common import command_line, digits, panels, save

import autograd_lite as ag
import nn


class Autoencoder(nn.Module):
    def __init__(self, side):
        start, small = {"seed": np.random.default_rng(0), "dtype": np.float32}, side // 4
        self.rng = np.random.default_rng(1)
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 16, 4, stride=2, padding=1, **start),
            nn.LeakyReLU(),
            nn.Conv2d(16, 32, 4, stride=2, padding=1, **start),
            nn.LeakyReLU(),
            nn.Flatten(),
            nn.Linear(32 * small**2, 4, **start),
        )
        self.decoder = nn.Sequential(
            nn.Linear(2, 32 * small**2, **start),
            nn.LeakyReLU(),
            lambda h: h.reshape(-1, 32, small, small),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1, **start),
            nn.LeakyReLU(),
            nn.ConvTranspose2d(16, 1, 4, stride=2, padding=1, **start),
        )

    def forward(self, images):
        """Each pixel's logit, and the normal distribution from which the code was drawn."""
        mean, log_variance = ag.split(self.encoder(images), 2, axis=1)
        code = mean
        if self.training:  # the noise is new at every step, also in the compiled one
            noise = self.rng.standard_normal(mean.shape, np.float32)
            code = mean + ag.exp(log_variance / 2) * noise
        return self.decoder(code), mean, log_variance


def loss(outputs, images):
    """The pixels' error, and how far the codes stray from a standard normal."""
    logits, mean, log_variance = outputs
    error = nn.binary_cross_entropy_with_logits(logits, images, reduction="sum")
    divergence = (mean**2 + ag.exp(log_variance) - log_variance - 1).sum() / 2
    # Small images have few pixels to pay for a code, so the divergence counts for less.
    return (error + divergence * min(images[0].size / 400, 1)) / len(images)


def mosaic(rows):
    """Images in shape (rows, columns, side, side) as one, with a margin around each."""
    return np.block([[np.pad(image, 1) for image in row] for row in rows])


if __name__ == "__main__":
    options = command_line(__doc__, data=True, epochs=40).parse_args()
    (x, _), (test_x, labels) = digits(options.data)
    side = math.isqrt(x.shape[1])
    images, test_images = x.reshape(-1, 1, side, side), test_x.reshape(-1, 1, side, side)

    model = Autoencoder(side)
    optimizer = nn.Adam(model.parameters(), 5e-3)
    history = nn.fit(
        model,
        images,
        images,
        optimizer=optimizer,
        loss=loss,
        epochs=options.epochs,
        scheduler=nn.CosineAnnealingLR(optimizer, options.epochs),
        seed=0,
    )
    logits, codes, _ = model.predict(test_images[:1000])
    test_images, labels, rebuilt = test_images[:1000], labels[:1000], ag.sigmoid(logits)
    print(f"loss: {history.loss[0]:.1f} in the first epoch, and {history.loss[-1]:.1f} in the last")
    print(f"squared error on test images: {np.mean((rebuilt - test_images) ** 2):.4f}")
    print(f"that of the mean image: {np.mean((images.mean(0) - test_images) ** 2):.4f}")

    figure, (left, middle, right) = panels(3, size=(4.0, 4.2), width_ratios=[0.45, 1, 1])
    chosen = [np.argmax(labels == digit) for digit in range(10)]
    pairs = np.concatenate([test_images[chosen], rebuilt[chosen]], axis=1)
    left.imshow(mosaic(pairs), cmap="gray_r", vmin=0, vmax=1)
    left.set(title="Test images, and\nwhat comes back", xticks=[], yticks=[])

    for (a, b), digit in zip(codes[:400], labels, strict=False):
        middle.text(a, b, digit, color=f"C{digit}", ha="center", va="center", clip_on=True)
    grid, frame = np.linspace(-2.7, 2.7, 10), (-3, 3)
    middle.set(title="The code of each test image", xlim=frame, ylim=frame, aspect="equal")

    drawn = ag.sigmoid(model.decoder.predict([[a, b] for b in grid[::-1] for a in grid]))
    right.imshow(mosaic(drawn.reshape(10, 10, side, side)), cmap="gray_r", extent=frame * 2)
    right.set(title="What the decoder draws for each code")
    for axes in (middle, right):
        axes.set(xlabel="first number", ylabel="second number")
    save(figure, options.out, "autoencoder.png")
