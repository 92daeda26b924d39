"""PyTorch, eager and compiled, replayed as a CUDA graph on a GPU."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from measuring import PEER_SLACK, Method, check
from torch import Tensor
from workload import Function, Outputs, Problem, Workload

CASES_PER_WORKER = 2


def configure(device: str) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    if device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured


def compiled(function: Function) -> Function:
    # Tile sizes that were tuned while workers shared the GPU must not outlive them.
    options: dict[str, Any] = {"autotune_local_cache": False, "compile_threads": 1}
    torch.compiler.reset()  # or cases that share code would exhaust the limit on recompiling
    result: Function = torch.compile(function, dynamic=False, fullgraph=True, options=options)
    return result


def _compile_one(method: Method, workload: Workload) -> None:
    problem = workload.problem()
    if problem.compilable:
        with suppress(Exception):  # it will happen again, and be reported, when the case is timed
            compiled(problem.function)(*problem.peer_inputs(*method.inputs(problem)))
    torch.cuda.empty_cache()


def fill_compile_cache(method: Method, workloads: Sequence[Workload]) -> None:
    """Compiles in other processes, which have all ended before anything is timed."""
    workers = min(len(os.sched_getaffinity(0)) - 2, len(workloads) // CASES_PER_WORKER)
    if workers < 2:
        return
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, configure, (method.torch_device,)) as pool:
        list(pool.map(partial(_compile_one, method), workloads))


def time_function(method: Method, function: Function, inputs: list[Sequence[Tensor]]) -> float:
    """Microseconds for one call, rotating through the sets of inputs."""

    def call_all() -> list[Outputs]:
        return [function(*copy) for copy in inputs]  # held, so that the outputs rotate too

    if method.torch_device == "cpu":
        return method.microseconds(call_all, lambda: None) / len(inputs)
    function(*inputs[0])  # libraries tune and allocate outside the capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        call_all()
    return method.microseconds(graph.replay, torch.cuda.synchronize) / len(inputs)


def input_copies(
    method: Method, problem: Problem, inputs: Sequence[Tensor]
) -> list[Sequence[Tensor]]:
    count = method.copies(problem.graph.bytes)
    return [problem.peer_inputs(*(x.clone() for x in inputs)) for _ in range(count)]


def time_pytorch(
    method: Method,
    problem: Problem,
    inputs: Sequence[Tensor],
    expected: Outputs,
    eager_only: bool,
) -> dict[str, float]:
    """Microseconds for each way of running the problem."""
    ways = {"eager": problem.function}
    if problem.compilable and not eager_only:
        ways["compiled"] = compiled(problem.function)
    copies = input_copies(method, problem, inputs)
    times = {}
    for way, function in ways.items():
        check(function(*copies[0]), expected, PEER_SLACK)
        times[way] = time_function(method, function, copies)
    return times
