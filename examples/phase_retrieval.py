"""Recover the phase of a light wave from photographs of its diffraction patterns.

A camera records intensity alone. Far from an object that is |fft2(wave)|², which has lost the
phase. A few photographs, each taken through another known mask, are enough to get it back.
"""

import numpy as np
from common import command_line, panels, save

import autograd_lite as ag
import nn

SIZE, MASKS, STEPS = 64, 6, 60
PHOTONS = 1000  # at a pixel of the camera, where the intensity is 1


def specimen():
    """A ring that absorbs light, and three clear cells that only delay it."""
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    amplitude = 1 - 0.6 * np.exp(-(((np.hypot(x, y) - 0.8) / 0.08) ** 2))
    cells = [(-0.3, -0.25, 0.3), (0.33, -0.1, 0.22), (0.0, 0.38, 0.2)]
    phase = sum(
        2 * np.sqrt(np.maximum(0, 1 - np.hypot(x - a, y - b) ** 2 / r**2)) for a, b, r in cells
    )
    return amplitude * np.exp(1j * phase)


def far_field(wave, masks):
    return abs(np.fft.fft2(masks * wave, norm="ortho"))


def retrieve(photographs, masks):
    """The wave whose patterns fit best, and the loss at each step."""
    wave = ag.Tensor(np.ones((SIZE, SIZE), complex), requires_grad=True)
    optimizer, losses = nn.SGD([wave], 0.3, momentum=0.8), []
    for _ in range(STEPS):
        loss = np.sum((far_field(wave, masks) - np.sqrt(photographs)) ** 2) / MASKS
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return wave.data, losses


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    rng, truth = np.random.default_rng(0), specimen()
    masks = np.exp(2j * np.pi * rng.random((MASKS, SIZE, SIZE)))
    photographs = rng.poisson(PHOTONS * far_field(truth, masks) ** 2) / PHOTONS
    found, losses = retrieve(photographs, masks)
    found = found * np.exp(1j * np.angle(np.vdot(found, truth)))  # no camera sees a common phase
    print(f"The wave is off by {np.linalg.norm(found - truth) / np.linalg.norm(truth):.1%}.")

    figure, axes = panels(3, 2, size=(3.4, 2.9))
    pictures = [
        (axes[0, 0], np.fft.fftshift(photographs[0]), f"Photograph 1 of {MASKS}", "gray", (0, 4)),
        (axes[0, 1], abs(truth), "True amplitude", "gray", (0, 1.1)),
        (axes[0, 2], abs(found), "Recovered amplitude", "gray", (0, 1.1)),
        (axes[1, 1], np.angle(truth), "True phase (radians)", "viridis", (0, 2)),
        (axes[1, 2], np.angle(found), "Recovered phase (radians)", "viridis", (0, 2)),
    ]
    for panel, picture, title, colours, limits in pictures:
        figure.colorbar(panel.imshow(picture, colours, clim=limits), shrink=0.8)
        panel.set(title=title, xticks=[], yticks=[])
    axes[1, 0].semilogy(losses)
    axes[1, 0].set(title="Loss", xlabel="step")
    save(figure, options.out, "phase_retrieval.png")
