"""Layers that slide a window: convolution and pooling. Channels come second."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from autograd_lite.functions import networks
from autograd_lite.functions.arguments import Ints

from ..arguments import Seed, as_floats, cast, whole_number
from .common import Layer, in_the_name_of, refuse, uniform_start


class Filters(Layer):
    """A layer whose channels fall into `groups`, in and out, that see nothing of each other."""

    groups = 1

    def __init__(self, in_channels: int, out_channels: int, groups: int, padding_mode: str) -> None:
        refuse(self, padding_mode=padding_mode != "zeros")
        self.in_channels = whole_number("in_channels", in_channels)
        self.out_channels = whole_number("out_channels", out_channels)
        self.groups = whole_number("groups", groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups must divide in_channels and out_channels, but they are {groups}, "
                f"{in_channels} and {out_channels}."
            )

    def _start(self, shape: tuple[int, ...], bias: bool, seed: Seed, dtype: DTypeLike) -> None:
        drawn = uniform_start(math.prod(shape[1:]), seed, dtype)
        self.weight, self.bias = drawn(*shape), drawn(self.out_channels) if bias else None


class Convolution(Filters):
    """What `Conv1d` and `Conv2d` share. They differ in the number of axes to slide along."""

    _axes: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        super().__init__(in_channels, out_channels, groups, padding_mode)
        self.kernel_size = networks.per_axis("kernel_size", kernel_size, self._axes)
        self.stride = networks.per_axis("stride", stride, self._axes)
        self.dilation = networks.per_axis("dilation", dilation, self._axes)
        margins = networks.conv_margins(padding, self.kernel_size, self.stride, self.dilation)
        self.padding = padding if isinstance(padding, str) else tuple(n for n, _ in margins)
        shape = (self.out_channels, self.in_channels // self.groups, *self.kernel_size)
        self._start(shape, bias, seed, dtype)

    def forward(self, x: Any) -> Any:
        convolve = networks.conv1d if self._axes == 1 else networks.conv2d
        x, geometry = cast(x, self.weight.dtype), (self.stride, self.padding, self.dilation)
        return in_the_name_of(self, convolve, x, self.weight, self.bias, *geometry, self.groups)


class Conv1d(Convolution):
    """Filters that slide along shape (batch, channels, length). `.weight` is (out, in, k)."""

    _axes = 1


class Conv2d(Convolution):
    """Filters that slide over (batch, channels, height, width). `.weight` is (out, in, kh, kw)."""

    _axes = 2


class ConvTranspose2d(Filters):
    """Each pixel stamps the filters, so a stride enlarges the image.

    `.weight` is (in, out, kh, kw). `padding` crops the output, and `output_padding` adds to its
    bottom and its right.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        super().__init__(in_channels, out_channels, groups, padding_mode)
        self.kernel_size = networks.per_axis("kernel_size", kernel_size, 2)
        geometry = networks.transposed_geometry(stride, padding, output_padding, dilation)
        self.stride, self.padding, self.output_padding, self.dilation = geometry
        shape = (self.in_channels, self.out_channels // self.groups, *self.kernel_size)
        self._start(shape, bias, seed, dtype)

    def forward(self, x: Any) -> Any:
        operands = cast(x, self.weight.dtype), self.weight, self.bias
        geometry = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return in_the_name_of(self, networks.conv_transpose2d, *operands, *geometry)


class Pooling(Layer):
    """What `MaxPool2d` and `AvgPool2d` share."""

    _pool: Any

    def __init__(self, kernel_size: Ints, stride: Ints | None, padding: Ints) -> None:
        geometry = networks.pool_geometry(kernel_size, stride, padding)
        self.kernel_size, self.stride, self.padding = geometry

    def forward(self, x: Any) -> Any:
        geometry = self.kernel_size, self.stride, self.padding
        return in_the_name_of(self, self._pool, as_floats(x), *geometry)


class MaxPool2d(Pooling):
    """The largest number in each window. Tied winners share the gradient."""

    _pool = staticmethod(networks.max_pool2d)

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        is_dilated = networks.per_axis("dilation", dilation, 2) != (1, 1)
        refuse(self, dilation=is_dilated, return_indices=return_indices, ceil_mode=ceil_mode)
        super().__init__(kernel_size, stride, padding)


class AvgPool2d(Pooling):
    """The mean of each window, in which padding counts as zeros."""

    _pool = staticmethod(networks.avg_pool2d)

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: None = None,
    ) -> None:
        refuse(
            self,
            ceil_mode=ceil_mode,
            count_include_pad=not count_include_pad,
            divisor_override=divisor_override is not None,
        )
        super().__init__(kernel_size, stride, padding)
