"""Checking and timing, the same for clgen and for PyTorch."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from workload import Outputs, Problem

# The norm of the error over the norm of the result, by the result's type.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1e-2}
PEER_SLACK = 10  # eager PyTorch rounds every intermediate, and cuDNN may use Winograd's method
BATCHES = 7


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Method:
    """How cases are measured."""

    torch_device: str
    seconds: float  # for each side of each case
    rotation_bytes: int

    def copies(self, set_bytes: int) -> int:
        return self.rotation_bytes // set_bytes + 1

    def inputs(self, problem: Problem) -> Sequence[Tensor]:
        return problem.complete_inputs(*(v.draw(self.torch_device) for v in problem.graph.inputs))

    def microseconds(self, enqueue: Callable[[], object], wait: Callable[[], None]) -> float:
        """The median wall time of `enqueue`, over batches that run back to back."""

        def batch(size: int) -> float:
            start = time.perf_counter()
            for _ in range(size):
                enqueue()
            wait()
            return time.perf_counter() - start

        batch(1)
        size = 1
        while batch(size) < self.seconds / BATCHES / 1.5:  # this is the warm-up too
            size *= 2
        return statistics.median(batch(size) for _ in range(BATCHES)) / size * 1e6


def as_sequence(outputs: Outputs) -> Sequence[Tensor]:
    return [outputs] if isinstance(outputs, Tensor) else outputs


def expected_outputs(problem: Problem, inputs: Sequence[Tensor]) -> Outputs:
    """Computed in float64 for f32 results, and in float32 for narrower ones."""
    wide = torch.float64 if problem.graph.outputs[0].dtype == "f32" else torch.float32
    widened = [x.to(wide) for x in inputs]
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        if problem.reference:
            return problem.reference(*widened)
        return problem.function(*problem.peer_inputs(*widened))


def check(outputs: Outputs, expected: Outputs, slack: float = 1) -> float:
    """The largest relative error of the outputs. One stray element fails too, as does NaN."""
    worst = 0.0
    for output, right in zip(as_sequence(outputs), as_sequence(expected), strict=True):
        tolerance = TOLERANCES[output.dtype] * slack
        difference = output.to(right.device) - right
        error = float(difference.norm() / right.norm())
        peak = float(difference.abs().max() / right.abs().max())
        if not (error <= tolerance and peak <= 4 * tolerance):
            raise WrongResult(f"wrong result: relative error {error:.2g}, {peak:.2g} at worst")
        worst = max(worst, error)
    return worst
