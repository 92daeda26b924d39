"""Two-dimensional convolutions, forward with post-ops and backward."""

from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F
from graphs import CHANNELS_LAST, Attribute, Graph, Value
from torch import Tensor
from workload import ACTIVATIONS, Problem, Workload, activate, join


@dataclass(frozen=True)
class Window(Workload):
    """The shapes of a convolution over square images."""

    SIZES = ("channels", "filters", "size")
    batch: int
    channels: int
    size: int
    filters: int
    kernel: int
    stride: int = 1
    groups: int = 1
    layout: str = "nhwc"
    dtype: str = "f16"

    @property
    def label(self) -> str:
        return join(
            f"{self.batch}x{self.channels}x{self.size}x{self.size}",
            f"f{self.filters}k{self.kernel}s{self.stride}",
            self.groups > 1 and f"g{self.groups}",
            self.layout,
            self.dtype,
        )

    def shrunk(self) -> Self:
        small = super().shrunk()
        groups = small.channels if self.groups == self.channels else min(self.groups, 2)
        return replace(small, batch=1, groups=groups)

    @property
    def pad(self) -> int:
        return (self.kernel - 1) // 2

    @property
    def result_shape(self) -> list[int]:
        size = (self.size + 2 * self.pad - self.kernel) // self.stride + 1
        return [self.batch, self.filters, size, size]

    @property
    def image_shape(self) -> list[int]:
        return [self.batch, self.channels, self.size, self.size]

    @property
    def weight_shape(self) -> list[int]:
        return [self.filters, self.channels // self.groups, self.kernel, self.kernel]

    @property
    def fan_in(self) -> int:
        return self.channels // self.groups * self.kernel**2

    @property
    def flops(self) -> float:
        return 2.0 * self.batch * self.filters * self.result_shape[2] ** 2 * self.fan_in

    @property
    def attributes(self) -> dict[str, Attribute]:
        return {
            "strides": [self.stride] * 2,
            "pads_begin": [self.pad] * 2,
            "pads_end": [self.pad] * 2,
            "dilations": [1, 1],
            "groups": self.groups,
            "data_format": "NCX",
            "weights_format": "OIX",
        }

    @property
    def order(self) -> tuple[int, ...]:
        return CHANNELS_LAST if self.layout == "nhwc" else ()

    def data(self, graph: Graph, shape: list[int], deviation: float = 1.0) -> Value:
        return graph.input(self.dtype, shape, order=self.order, deviation=deviation)

    def weights(self, graph: Graph, constant: bool) -> Value:
        return graph.input(
            self.dtype,
            self.weight_shape,
            order=self.order,
            constant=constant,
            deviation=self.fan_in**-0.5,
        )


@dataclass(frozen=True)
class Convolution(Window):
    """A bias, perhaps a residual, and an activation follow. A transposed one runs from
    `result_shape` back to `image_shape`."""

    activation: str = "relu"
    residual: bool = False
    transposed: bool = False

    @property
    def label(self) -> str:
        residual = self.residual and "residual"
        return join(super().label, self.transposed and "transposed", residual, self.activation)

    def problem(self) -> Problem:
        source, result = self.image_shape, self.result_shape
        kind, attributes = "Convolution", self.attributes
        extra = (self.size + 2 * self.pad - self.kernel) % self.stride
        if self.transposed:
            source, result, kind = result, source, "ConvTranspose"
            attributes |= {"weights_format": "IOX", "output_padding": [extra] * 2}
        graph = Graph()
        x = self.data(graph, source)
        weights = self.weights(graph, constant=True)
        bias = graph.input(self.dtype, [result[1]], constant=True)
        y = graph.op(kind, x, weights, bias, attributes=attributes, shape=result)
        if self.residual:
            y = graph.op("Add", y, self.data(graph, result))
        activate(graph, y, self.activation)
        activation, pad = ACTIVATIONS[self.activation], self.pad

        def function(x: Tensor, weights: Tensor, bias: Tensor, *residual: Tensor) -> Tensor:
            if self.transposed:
                y = F.conv_transpose2d(x, weights, bias, self.stride, pad, extra, self.groups)
            else:
                y = F.conv2d(x, weights, bias, self.stride, pad, 1, self.groups)
            return activation(y + residual[0] if residual else y)

        return Problem(graph, self.flops, function)


@dataclass(frozen=True)
class ConvolutionBackward(Window):
    """The gradients of both the data and the weights."""

    def problem(self) -> Problem:
        graph = Graph()
        gradient = self.data(graph, self.result_shape, deviation=0.1)
        x = self.data(graph, self.image_shape)
        weights = self.weights(graph, constant=False)
        for kind, operands, shape_name, shape in (
            ("ConvolutionBackwardData", (gradient, weights), "dst_shape", self.image_shape),
            ("ConvolutionBackwardWeights", (x, gradient), "weights_shape", self.weight_shape),
        ):
            graph.op(kind, *operands, attributes=self.attributes | {shape_name: shape}, shape=shape)
        strides, pads, wanted = [self.stride] * 2, [self.pad] * 2, [True, True, False]

        def function(gradient: Tensor, x: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
            gradients = torch.ops.aten.convolution_backward(
                gradient,
                x,
                weights,
                None,
                strides,
                pads,
                [1, 1],
                False,
                [0, 0],
                self.groups,
                wanted,
            )
            return tuple(gradients[:2])

        return Problem(graph, 2 * self.flops, function)
