"""Exported files, as the tools and a C program see them. Both have to be on the PATH."""

import json
import subprocess
from pathlib import Path

import clgen
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from support import SmallTransformer, small_cnn
from torch import Tensor, nn


def run(folder: Path) -> dict[int, Tensor]:
    files = ("--inputs", "inputs.safetensors", "--outputs", "outputs.safetensors")
    subprocess.run(["clgen-run", "graph.json", *files], cwd=folder, check=True)
    return {int(name): value for name, value in load_file(folder / files[-1]).items()}


def test_a_cnn_is_lean_and_runs_without_python(tmp_path: Path) -> None:
    model = small_cnn().eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    x = torch.randn(2, 3, 12, 12).contiguous(memory_format=torch.channels_last)
    exported = clgen.export(model, (x,), tmp_path)
    assert (exported.inputs, exported.outputs) == ([0], [1])
    torch.testing.assert_close(run(tmp_path), {1: model(x)})

    ops = json.loads((tmp_path / "graph.json").read_text())["graph"]
    kinds = [op["kind"] for op in ops if op["kind"] not in ("StaticReshape", "Reorder", "End")]
    assert " ".join(kinds) == (
        "Convolution BatchNormInference ReLU MaxPool Convolution HardSwish ReduceMean MatMul"
    )
    image, weight = ops[0]["inputs"]
    assert (image["stride"], image["property_type"]) == (list(x.stride()), "variable")
    assert (weight["id"], weight["property_type"]) == (exported.weights["0.weight"], "constant")


def test_a_transformer_gives_its_results_in_order(tmp_path: Path) -> None:
    model, tokens, cache = SmallTransformer(), torch.tensor([[7]]), torch.randn(2, 1, 2, 5, 8)
    exported = clgen.export(model, tokens, tmp_path / "new", {"cache": cache})
    assert (exported.inputs, exported.outputs) == ([0, 1], [2, 3])
    torch.testing.assert_close(run(tmp_path / "new"), dict(enumerate(model(tokens, cache), 2)))


def test_upsampling_by_whole_factors_is_one_op(tmp_path: Path) -> None:
    def function(x: Tensor) -> list[Tensor]:
        return [
            F.interpolate(x, scale_factor=3),
            F.interpolate(x, (8, 10), mode="bilinear"),
            F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True),
            F.interpolate(x, scale_factor=1.7),
        ]

    x = torch.randn(1, 2, 4, 5)
    clgen.export(function, x, tmp_path)
    torch.testing.assert_close(run(tmp_path), dict(enumerate(function(x), 1)))
    assert (tmp_path / "graph.json").read_text().count('"Interpolate"') == 3


def test_a_recurrent_layer_is_unrolled(tmp_path: Path) -> None:
    model, x = nn.GRU(4, 4).eval(), torch.randn(2, 1, 4)
    clgen.export(model, x, tmp_path)
    torch.testing.assert_close(run(tmp_path), dict(enumerate(model(x), 1)))


class Accumulator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.total = nn.Buffer(torch.ones(4))

    def forward(self, x: Tensor, _unused: Tensor) -> tuple[Tensor, ...]:
        self.total.add_(x)
        y = self.total * torch.tensor([1.0, 2, 3, 4])
        return y, x, y


def test_updated_buffers_and_repeated_results_become_outputs(tmp_path: Path) -> None:
    model, x = Accumulator(), torch.randn(4)
    exported = clgen.export(model, (x, torch.ones(1)), tmp_path)
    outputs = run(tmp_path)
    torch.testing.assert_close([outputs[id_] for id_ in exported.outputs], list(model(x, x)))
    torch.testing.assert_close(outputs[exported.updates[exported.weights["total"]]], model.total)


def test_a_fallback_fails_by_name_and_writes_nothing(tmp_path: Path) -> None:
    with pytest.raises(clgen.Error, match=r"would fall back.*\n.*aten\.sort.*no such op"):
        clgen.export(lambda x: x.sort().values + 1, torch.ones(4), tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_the_c_example_classifies_an_image(tmp_path: Path) -> None:
    model, pixels = small_cnn().eval(), torch.randint(256, (12, 12, 3), dtype=torch.uint8)
    clgen.export(
        lambda image: model(image.permute(2, 0, 1)[None] / 255).softmax(1), pixels * 0, tmp_path
    )
    (tmp_path / "image.ppm").write_bytes(b"P6\n12 12\n255\n" + pixels.numpy().tobytes())
    (tmp_path / "labels.txt").write_text("a\nb\nc\nd\ne\n")
    printed = subprocess.check_output(["classify", tmp_path, tmp_path / "image.ppm"], text=True)
    chances, classes = (
        model(pixels.permute(2, 0, 1)[None] / 255).softmax(1)[0].sort(descending=True)
    )
    percentages, labels = zip(*(line.split("% ") for line in printed.splitlines()), strict=True)
    assert labels == tuple("abcde"[index] for index in classes)
    assert list(map(float, percentages)) == pytest.approx((100 * chances).tolist(), abs=0.06)
