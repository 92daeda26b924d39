"""Seeded random reorders, and what PyTorch says that they give."""

import math
import random
import re
from dataclasses import dataclass
from string import ascii_lowercase

import torch
import torch.nn.functional as F
from graphs import TORCH_TYPES
from torch import Tensor

TYPES = TORCH_TYPES | {
    "f8_e5m2": torch.float8_e5m2,
    "s32": torch.int32,
    "u8": torch.uint8,
    "u4": torch.uint8,
}
NIBBLE_RANGES = {"s4": (-8, 7), "u4": (0, 15)}
BIT_PATTERNS = {1: torch.uint8, 2: torch.int16, 4: torch.int32}
KEPT_TYPES = ("f32", "f32", "f16", "f16", "bf16", "s8")


def converted(values: Tensor, dtype: str) -> Tensor:
    """Rounded to nearest even. Integers and f8_e4m3, which has no infinity, saturate."""
    target = TYPES[dtype]
    if dtype == "f8_e4m3":
        return values.float().clamp(-448, 448).to(target)
    if target.is_floating_point:
        return values.float().to(target)
    low, high = NIBBLE_RANGES.get(dtype, (torch.iinfo(target).min, torch.iinfo(target).max))
    return values.float().round().clamp(low, high).to(target)


@dataclass(frozen=True)
class Side:
    """A type and a format tag, such as aBcd16b."""

    dtype: str
    tag: str

    @property
    def bits(self) -> int:
        return 4 if self.dtype in NIBBLE_RANGES else 8 * TYPES[self.dtype].itemsize

    @property
    def order(self) -> list[int]:
        """The axes, outermost first."""
        return [ascii_lowercase.index(letter) for letter in re.split(r"\d", self.tag.lower())[0]]

    @property
    def blocks(self) -> dict[int, int]:
        """Of the axes that have an inner block, outermost first."""
        found = re.findall(r"(\d+)(.)", self.tag)
        return {ascii_lowercase.index(letter): int(size) for size, letter in found}

    def padded(self, shape: tuple[int, ...]) -> list[int]:
        return [size + -size % self.blocks.get(axis, 1) for axis, size in enumerate(shape)]

    def bytes(self, shape: tuple[int, ...]) -> int:
        return (math.prod(self.padded(shape)) * self.bits + 7) // 8

    def image(self, values: Tensor) -> Tensor:
        """The bytes of a buffer. Half a byte that is left over has all its bits set."""
        shape, padded = tuple(values.shape), self.padded(tuple(values.shape))
        pads = [n for axis in reversed(range(len(shape))) for n in (0, padded[axis] - shape[axis])]
        sizes = [self.blocks.get(axis, 1) for axis in range(len(shape))]
        digits = [
            n for whole, size in zip(padded, sizes, strict=True) for n in (whole // size, size)
        ]
        inner = [*self.blocks, *(axis for axis in self.order if axis not in self.blocks)]
        order = [2 * axis for axis in self.order] + [2 * axis + 1 for axis in inner]
        patterns = F.pad(values.view(BIT_PATTERNS[values.itemsize]), pads)
        flat = patterns.reshape(digits).permute(order).flatten().view(torch.uint8)
        if self.bits >= 8:
            return flat
        flat = F.pad(flat, (0, len(flat) % 2), value=15)
        return flat[0::2] & 15 | flat[1::2] << 4


@dataclass(frozen=True)
class Reorder:
    shape: tuple[int, ...]
    source: Side
    result: Side

    @property
    def name(self) -> str:
        sides = (f"{side.tag}:{side.dtype}" for side in (self.source, self.result))
        return " ".join(("x".join(map(str, self.shape)), *sides))

    @property
    def bytes(self) -> int:
        return self.source.bytes(self.shape) + self.result.bytes(self.shape)

    @property
    def is_permutation(self) -> bool:
        is_blocked = self.source.blocks or self.result.blocks
        return self.source.dtype == self.result.dtype and not is_blocked

    def draw_values(self, device: str) -> Tensor:
        """Spread so that narrow types see ties, and saturate now and then."""
        deviation = 6 if min(self.source.bits, self.result.bits) == 4 else 150
        return converted(torch.randn(self.shape, device=device) * deviation, self.source.dtype)


def is_prime(number: int) -> bool:
    return all(number % factor for factor in range(2, math.isqrt(number) + 1))


def draw_size(source: random.Random, least: float) -> int:
    size = max(2, math.ceil(least))
    match source.choice(("any", "odd", "prime", "round", "round")):
        case "odd":
            size |= 1
        case "prime":
            while not is_prime(size):
                size += 1
        case "round":
            size += -size % (16 if size > 32 else 4)
    return size


def draw_tag(source: random.Random, rank: int, blocked_axes: list[int]) -> str:
    order = source.sample(range(rank), rank)
    letters = (
        ascii_lowercase[a].upper() if a in blocked_axes else ascii_lowercase[a] for a in order
    )
    blocks = (f"{source.choice((4, 8, 16, 16, 32))}{ascii_lowercase[a]}" for a in blocked_axes)
    return "".join((*letters, *blocks))


def draw_reorder(source: random.Random, least_bytes: int) -> Reorder:
    """A third change the type, a third have blocks, and a quarter have an inner size of 2 or 3."""
    rank = source.randint(2, 7)
    types = [source.choice(KEPT_TYPES)] * 2
    if source.random() < 1 / 3:
        types = source.sample(sorted(TYPES), 2)
    blocked: list[list[int]] = [[], []]
    if source.random() < 1 / 3:
        for side in source.choice(([0], [1], [1], [0, 1])):
            blocked[side] = source.sample(range(rank), source.choice((1, 1, 2)))
    first = second = Side(types[0], draw_tag(source, rank, blocked[0]))
    while second.tag == first.tag:
        second = Side(types[1], draw_tag(source, rank, blocked[1]))

    sizes: dict[int, int] = {}
    short_axis = source.choice((first, second)).order[-1]
    if source.random() < 1 / 4 and short_axis not in blocked[0] + blocked[1]:
        sizes[short_axis] = source.choice((2, 3))
    elements = least_bytes * 8 / max(first.bits, second.bits)
    axes = sorted(set(range(rank)) - set(sizes), key=lambda a: a not in blocked[0] + blocked[1])
    for number, axis in enumerate(axes):
        left = len(axes) - number
        share = max(1.0, elements / math.prod(sizes.values())) ** (1 / left)
        share *= source.uniform(0.5, 2) if left > 1 else 1
        sizes[axis] = draw_size(
            source, max(share, first.blocks.get(axis, 0), second.blocks.get(axis, 0))
        )
    return Reorder(tuple(sizes[axis] for axis in range(rank)), first, second)


def draw_reorders(seed: int, count: int, least_bytes: int) -> list[Reorder]:
    """The larger tensor of each has at least that many bytes, and not much more."""
    source = random.Random(seed)
    cases: list[Reorder] = []
    while len(cases) < count:
        case = draw_reorder(source, least_bytes)
        if max(side.bytes(case.shape) for side in (case.source, case.result)) <= 2 * least_bytes:
            cases.append(case)
    return cases
