#!/usr/bin/env python3
"""Times clgen beside PyTorch and CLBlast, and writes a table, JSON and a chart."""

import argparse
import re
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytorch_peer
import torch
from clblast_peer import ClblastPeer
from families import DRAWN_CASES, FAMILIES, MEGABYTE, Case, cases_of
from library import LIBRARIES, ClgenError, Device, Execution
from matmuls import Matmul, Quantized
from measuring import Method, WrongResult, check, expected_outputs
from report import Conditions, Report, Result


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("families", nargs="*", metavar="FAMILY", help=f"default: all of {', '.join(FAMILIES)}")
    add("--only", type=re.compile, default="", metavar="REGEX", help="cases whose names match")
    add("--seed", type=int, default=0, help="draws half of the shapes (default 0)")
    add("--output", type=Path, default=Path("bench-results"), metavar="FOLDER")
    add("--resume", action="store_true", help="keep the folder's results and skip their cases")
    add("--eager-only", action="store_true", help="leave torch.compile out")
    add("--seconds", type=float, default=0.1, help="to time each side of a case (default 0.1)")
    add("--small", action="store_true", help="rehearse with small sizes")
    add("--list", action="store_true", help="only name the cases, and write their graphs")
    add("--clblast-tuning", type=Path, metavar="FOLDER", help="what CLBlast's tuners wrote")
    add("--libraries", type=Path, default=LIBRARIES, metavar="FOLDER", help="default: build/.libs")
    options = parser.parse_args()
    if unknown := [name for name in options.families if name not in FAMILIES]:
        parser.error(f"unknown family {unknown[0]}; choose from {', '.join(FAMILIES)}")
    return options


def choose_cases(options: argparse.Namespace) -> list[Case]:
    cases = [
        replace(case, workload=case.workload.shrunk()) if options.small else case
        for family in dict.fromkeys(options.families or FAMILIES)
        for case in cases_of(family, options.seed)
        if options.only.search(case.name)
    ]
    if not cases:
        raise ValueError(f"no case matches {options.only.pattern}; see --list")
    return cases


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        libraries = options.libraries.resolve()
        self._options = options
        self._device_for = cache(lambda target: Device(libraries / "libclgen.so", target))
        self._clblast_for = cache(
            lambda target: ClblastPeer(
                libraries / "clblast_peer.so", self._device_for(target), options.clblast_tuning
            )
        )
        self._flops_per_us = cache(self._measure_arithmetic)
        self._bytes_per_us = cache(self._measure_bandwidth)
        device = self._device_for(None)
        if device.is_gpu and not torch.cuda.is_available():
            raise ValueError(f"clgen would run on {device.name}, but PyTorch sees no GPU")
        if torch.cuda.is_available() and not device.is_gpu:
            progress(f"note: PyTorch sees a GPU, but OpenCL offers only {device.name}")
        rotation_bytes = MEGABYTE // 20 if options.small else 200 * MEGABYTE
        self.method = Method("cuda" if device.is_gpu else "cpu", options.seconds, rotation_bytes)
        pytorch_peer.configure(self.method.torch_device)
        self.conditions = Conditions(
            device.name,
            device.driver,
            device.is_gpu,
            device.target,
            str(torch.__version__),
            options.seed,
            options.eager_only,
            options.small,
        )

    def _measure_arithmetic(self, dtype: str) -> float:
        size = 4096 if self.conditions.is_gpu else 256
        if dtype in ("s8", "f8_e4m3"):  # PyTorch's f8 product is its fastest on 8 bits
            problem = Quantized(size, size, size, "f8_e4m3").problem()
        else:
            problem = Matmul(size, size, size, "f32" if dtype == "f32" else "bf16", "nt").problem()
        inputs = [self.method.inputs(problem)]
        return problem.flops / pytorch_peer.time_function(self.method, problem.function, inputs)

    def _measure_bandwidth(self) -> float:
        source = torch.randn(self.method.rotation_bytes // 2, device=self.method.torch_device)
        moved = 2 * int(source.nbytes)
        return moved / pytorch_peer.time_function(self.method, torch.clone, [[source]])

    def _measure(self, case: Case, result: Result) -> None:
        family, problem, method = FAMILIES[case.family], case.workload.problem(), self.method
        with Execution(self._device_for(family.target), problem.graph) as execution:
            execution.compile()
            inputs = method.inputs(problem)
            expected = expected_outputs(problem, inputs)
            copies = method.copies(problem.graph.bytes)
            execution.load(inputs, copies)
            result.error = check(execution.run_once(), expected)
            result.clgen_us = method.microseconds(execution.enqueue_all, execution.wait) / copies
            result.compile_ms, result.profile = execution.compile_ms, execution.profile()
            try:
                if family.peer == "clblast":
                    clblast = self._clblast_for(family.target)
                    result.peers_us = clblast.time(method, case.workload, execution, inputs)
                else:
                    result.peers_us = pytorch_peer.time_pytorch(
                        method, problem, inputs, expected, self._options.eager_only
                    )
            except (RuntimeError, WrongResult) as error:
                raise RuntimeError(f"the peer: {error}") from error
        arithmetic_us = problem.flops / self._flops_per_us(problem.graph.inputs[0].dtype)
        memory_us = problem.graph.bytes / self._bytes_per_us()
        result.limit_us = max(arithmetic_us, memory_us)
        result.memory_bound = memory_us > arithmetic_us

    def run(self, case: Case) -> Result:
        problem, family = case.workload.problem(), FAMILIES[case.family]
        result = Result(
            case.name,
            case.family,
            family.goal,
            family.share_goal,
            problem.flops,
            problem.graph.bytes,
        )
        torch.manual_seed(self._options.seed)
        try:
            self._measure(case, result)
        except (ClgenError, OSError, RuntimeError, WrongResult) as error:
            result.failure = " ".join(str(error).split())[:300]
        return result


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def compare(options: argparse.Namespace, cases: list[Case]) -> Report:
    start = time.monotonic()
    bench = Bench(options)
    report = Report(options.output, bench.conditions)
    if options.resume:
        report.resume()
    progress(str(bench.conditions))
    cases = [case for case in cases if not report.has(case.name)]
    if not options.eager_only:
        progress("compiling PyTorch's side")
        workloads = [case.workload for case in cases if FAMILIES[case.family].peer == "pytorch"]
        pytorch_peer.fill_compile_cache(bench.method, workloads)
    for number, case in enumerate(cases, 1):
        result = bench.run(case)
        report.add(result)
        progress(
            f"[{number}/{len(cases)}, {time.monotonic() - start:.0f} s] " + "  ".join(result.row())
        )
    return report


def main() -> int:
    options = parse_options()
    cases = choose_cases(options)
    graphs = options.output / "graphs"
    graphs.mkdir(parents=True, exist_ok=True)
    for case in cases:
        text = case.workload.problem().graph.to_json()
        (graphs / f"{case.name}.json").write_text(text, encoding="utf-8")
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    report = compare(options, cases)
    table = report.table(family_size=2 * DRAWN_CASES)
    print(table, end="", flush=True)
    (options.output / "table.md").write_text(table, encoding="utf-8")
    report.draw_chart()
    return int(any(result.failure for result in report.results.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ClgenError, ImportError, OSError, ValueError) as failure:
        sys.exit(f"compare.py: {failure}")
