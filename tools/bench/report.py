"""Results of the benchmark: their file, their table and their chart."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

SHORTEST_COUNTED_US = 10
LOWEST_RATIO = 0.8


@dataclass(frozen=True)
class Conditions:
    """What must stay the same for a run to be resumed."""

    device: str
    driver: str
    is_gpu: bool
    target: str
    pytorch: str
    seed: int
    eager_only: bool
    small: bool

    def __str__(self) -> str:
        kind = "GPU" if self.is_gpu else "a CPU, not a GPU"
        peer = "eager only" if self.eager_only else "the faster of eager and torch.compile"
        return (
            f"{self.device} ({kind}), driver {self.driver}, target {self.target}\n"
            f"PyTorch {self.pytorch}: {peer}{', as a CUDA graph' if self.is_gpu else ''}. "
            f"Seed {self.seed}.{' A rehearsal with small sizes.' if self.small else ''}"
        )


@dataclass
class Result:
    name: str
    family: str
    goal: float
    share_goal: float | None
    flops: float
    bytes: int
    failure: str = ""
    clgen_us: float = 0
    peers_us: dict[str, float] = field(default_factory=dict)
    limit_us: float = 0  # at the measured rates of a large matrix product and a large copy
    memory_bound: bool = False
    error: float = 0
    compile_ms: float = 0
    profile: list[tuple[str, float]] = field(default_factory=list)

    @property
    def peer(self) -> str:
        return min(self.peers_us, key=self.peers_us.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers_us[self.peer] / self.clgen_us

    @property
    def share(self) -> float:
        return self.limit_us / self.clgen_us

    @property
    def counts(self) -> bool:
        return not self.failure and self.peers_us[self.peer] / self.goal >= SHORTEST_COUNTED_US

    def row(self) -> list[str]:
        if self.failure:
            return [self.name, f"FAILED: {self.failure}"]
        amount, unit = (self.bytes, "TB/s") if self.memory_bound else (self.flops, "TFLOP/s")
        rate = amount / self.clgen_us / 1e6
        return [
            self.name,
            f"{self.clgen_us:.1f}",
            f"{self.peers_us[self.peer]:.1f} {self.peer}",
            f"{self.ratio:.2f}x{'' if self.counts else ' (too short)'}",
            f"{rate:.4g} {unit}",
            f"{self.share:.0%}",
            f"{self.compile_ms:.0f}",
        ]


CASE_COLUMNS = ["case", "clgen us", "peer us", "ratio", "rate", "of limit", "compile ms"]
FAMILY_COLUMNS = ["family", "counted", "failed", "geometric mean", "worst", "goal", "met"]


def markdown_table(columns: list[str], rows: list[list[str]]) -> str:
    """A short row, such as a failure, does not widen the columns."""
    full = [columns, *(row for row in rows if len(row) == len(columns))]
    widths = [max(len(row[i]) for row in full) for i in range(len(columns))]
    lines = [columns, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def family_row(results: list[Result], size: int, conditions: Conditions) -> list[str]:
    family, goal = results[0].family, results[0].goal
    ratios = [result.ratio for result in results if result.counts]
    failed = sum(bool(result.failure) for result in results)
    if not ratios:
        return [family, "0", str(failed), "", "", f"{goal}x", "no"]
    mean = statistics.geometric_mean(ratios)
    share = statistics.geometric_mean(result.share for result in results if result.counts)
    fast = mean >= goal or share >= (results[0].share_goal or math.inf)
    met = "yes" if fast and min(ratios) >= LOWEST_RATIO and not failed else "no"
    if len(results) != size:
        met = f"only {len(results)} of {size} cases ran"
    elif conditions.small or conditions.eager_only or not conditions.is_gpu:
        met = "not judged"  # the goals are for full sizes on a GPU, against PyTorch's best
    return [
        family,
        str(len(ratios)),
        str(failed),
        f"{mean:.2f}x",
        f"{min(ratios):.2f}x",
        f"{goal}x",
        met,
    ]


class Report:
    """Saved after every case, so that an interrupted run loses one at most."""

    def __init__(self, folder: Path, conditions: Conditions) -> None:
        self.folder, self.conditions = folder, conditions
        self.results: dict[str, Result] = {}
        self._path = folder / "results.json"

    def resume(self) -> None:
        if not self._path.exists():
            return
        saved = json.loads(self._path.read_text(encoding="utf-8"))
        for name, value in asdict(self.conditions).items():
            if saved["conditions"][name] != value:
                raise ValueError(
                    f"{self._path} has {name} {saved['conditions'][name]}, not {value}"
                )
        for entry in saved["results"]:
            entry.pop("ratio")
            self.results[entry["name"]] = Result(**entry)

    def has(self, name: str) -> bool:
        return name in self.results and not self.results[name].failure

    def add(self, result: Result) -> None:
        self.results[result.name] = result
        entries = [
            asdict(each) | {"ratio": None if each.failure else each.ratio}
            for each in self.results.values()
        ]
        document = {"conditions": asdict(self.conditions), "results": entries}
        partial = self._path.with_suffix(".partial")
        partial.write_text(json.dumps(document, indent=1), encoding="utf-8")
        partial.replace(self._path)

    def _by_family(self) -> dict[str, list[Result]]:
        families: dict[str, list[Result]] = {}
        for result in self.results.values():
            families.setdefault(result.family, []).append(result)
        return families

    def table(self, family_size: int) -> str:
        cases = markdown_table(CASE_COLUMNS, [result.row() for result in self.results.values()])
        summaries = [
            family_row(results, family_size, self.conditions)
            for results in self._by_family().values()
        ]
        return f"{cases}\n\n{markdown_table(FAMILY_COLUMNS, summaries)}\n\n{self.conditions}\n"

    def draw_chart(self) -> None:
        from matplotlib.figure import Figure  # slow to import, and only needed at the end

        families = self._by_family()
        figure = Figure(figsize=(9, 1.8 + 0.45 * len(families)), layout="constrained")
        axes = figure.subplots()
        for row, results in enumerate(families.values()):
            ratios = [result.ratio for result in results if result.counts]
            mean = [statistics.geometric_mean(ratios)] if ratios else []
            for label, values, style in (
                ("case", ratios, "C0o"),
                ("geometric mean", mean, "C1D"),
                ("goal", [results[0].goal], "k|"),
            ):
                label = "" if row else label
                axes.plot(values, [row] * len(values), style, label=label, alpha=0.7, markersize=9)
        axes.axvline(1, color="grey", linewidth=1)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_yticks(range(len(families)), list(families))
        axes.set_ylim(len(families) - 0.5, -0.5)
        axes.set_xlabel("the peer's time over clgen's (higher is better)")
        axes.set_title(str(self.conditions), fontsize=9, parse_math=False)
        figure.legend(loc="outside lower center", ncols=3)
        figure.savefig(self.folder / "chart.svg")
