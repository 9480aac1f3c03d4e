"""Layers that bring an image to another size, and have no weights."""

from typing import Any

from autograd_lite.functions import resampling
from autograd_lite.functions.arguments import Ints

from ..arguments import as_floats
from .common import Layer, in_the_name_of, refuse


class Upsample(Layer):
    """Resizes the axes after (batch, channels): by the "nearest" pixel, or a "bilinear" blend."""

    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: float | tuple[float, ...] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        refuse(self, recompute_scale_factor=recompute_scale_factor)
        resampling.check_resizing(size, scale_factor, mode, align_corners)
        self.size, self.scale_factor = size, scale_factor
        self.mode, self.align_corners = mode, align_corners

    def forward(self, x: Any) -> Any:
        options = self.size, self.scale_factor, self.mode, self.align_corners
        return in_the_name_of(self, resampling.interpolate, as_floats(x), *options)


class AdaptiveAvgPool2d(Layer):
    """Means over windows that give `output_size` for an image of any size."""

    def __init__(self, output_size: int | tuple[int | None, ...]) -> None:
        resampling.pooled_size(output_size, (1, 1))
        self.output_size = output_size

    def forward(self, x: Any) -> Any:
        return in_the_name_of(self, resampling.adaptive_avg_pool2d, as_floats(x), self.output_size)
