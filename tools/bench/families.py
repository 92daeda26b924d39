"""The families of cases: eight shapes from real models in each, and eight drawn from a seed."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import shapes
from workload import Workload

DRAWN_CASES = 8
MEGABYTE = 1_000_000

Draw = Callable[[random.Random, int], Workload]


@dataclass(frozen=True)
class Family:
    real: Sequence[Workload]
    draw: Draw
    goal: float  # the peer's time over clgen's
    least_flops: float = 8e9  # a drawn case has this much work, or as many bytes as below
    least_bytes: float = 30 * MEGABYTE
    share_goal: float | None = None  # a share of the limit that meets the goal too
    peer: str = "pytorch"
    target: str | None = None  # forced on the device

    def accepts(self, workload: Workload) -> bool:
        """Whether a drawn case is long enough to count, and small enough to run quickly."""
        problem = workload.problem()
        size = problem.graph.bytes
        long_enough = problem.flops >= self.least_flops or size >= self.least_bytes
        return long_enough and size <= 1000 * MEGABYTE


@dataclass(frozen=True)
class Case:
    family: str
    kind: str  # "real" or "drawn"
    index: int
    workload: Workload

    @property
    def name(self) -> str:
        return f"{self.family}.{self.kind}{self.index}.{self.workload.label}"


def cases_of(name: str, seed: int) -> list[Case]:
    family = FAMILIES[name]
    source = random.Random(f"{name} {seed}")
    cases = [Case(name, "real", index, real) for index, real in enumerate(family.real)]
    for index in range(DRAWN_CASES):
        workload = family.draw(source, index)
        while not family.accepts(workload):
            workload = family.draw(source, index)
        cases.append(Case(name, "drawn", index, workload))
    return cases


def halves(first: Draw, second: Draw) -> Draw:
    return lambda source, index: (first if index < DRAWN_CASES // 2 else second)(source, index)


CUBE_FLOPS = 2 * 1024**3

FAMILIES = {
    "matmul": Family(shapes.MATMULS, shapes.draw_matmul, 1.05),
    "fused-shallow": Family(
        shapes.SHALLOW_FUSED, partial(shapes.draw_fused, least_k=64, most_k=1024), 1.4
    ),
    "fused-deep": Family(
        shapes.DEEP_FUSED, partial(shapes.draw_fused, least_k=1025, most_k=16384), 1.1
    ),
    "convolution": Family(shapes.CONVOLUTIONS, shapes.draw_convolution, 1.25),
    "f32": Family(
        [*shapes.F32_MATMULS[:4], *shapes.F32_CONVOLUTIONS[:4]],
        halves(shapes.draw_f32_matmul, shapes.draw_f32_convolution),
        2,
        least_flops=CUBE_FLOPS,
        least_bytes=math.inf,
    ),
    "quantized": Family(shapes.QUANTIZED, shapes.draw_quantized, 1.05, least_flops=16e9),
    "int4": Family(
        shapes.INT4, shapes.draw_int4, 2.5, least_flops=math.inf, least_bytes=20 * MEGABYTE
    ),
    "attention": Family(shapes.ATTENTION, shapes.draw_attention, 1.15),
    "backward": Family(
        [
            *shapes.ATTENTION_BACKWARD,
            *map(shapes.backward_of, shapes.CONVOLUTIONS[:2] + shapes.CONVOLUTIONS[3:5]),
        ],
        halves(
            shapes.draw_attention_backward,
            lambda *drawing: shapes.backward_of(shapes.draw_dense(*drawing)),
        ),
        1.0,
    ),
    "memory": Family(
        shapes.MEMORY_BOUND,
        shapes.draw_memory_bound,
        1.15,
        least_bytes=50 * MEGABYTE,
        share_goal=0.9,
    ),
    "portable-matmul": Family(
        shapes.F32_MATMULS,
        shapes.draw_f32_matmul,
        1.3,
        CUBE_FLOPS,
        peer="clblast",
        target="portable",
    ),
    "portable-convolution": Family(
        shapes.F32_CONVOLUTIONS,
        lambda *drawing: replace(shapes.draw_f32_convolution(*drawing), layout="nchw"),
        2,
        CUBE_FLOPS,
        peer="clblast",
        target="portable",
    ),
}
