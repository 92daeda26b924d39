"""Checks whole networks through torch.compile. Needs timm, torchvision and transformers.

networks.py pretrained   f32 with downloaded weights: one partition, within 1e-4 of eager
networks.py half         f16 with seeded weights: at most twice PyTorch's own error against f32
networks.py generate     GPT-2's 64 greedy tokens are eager's, with no compile for each
networks.py explain      only the partitions and fallbacks of `half`, with no device
networks.py overhead     the time that a call adds to execution and transfers
"""

import argparse
import multiprocessing
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import clgen
import torch
from clgen.api import library
from clgen.exporting import tensors_in
from torch import Tensor, nn

REPEATS = 301


def image(size: int = 224) -> dict[str, Tensor]:
    return {"x": torch.randn(1, 3, size, size)}


def pixels() -> dict[str, Tensor]:
    return {"pixel_values": image()["x"]}


def text() -> dict[str, Tensor]:
    padded = torch.arange(128) < 100
    return {"input_ids": torch.randint(30000, (1, 128)), "attention_mask": padded[None].long()}


def translation() -> dict[str, Tensor]:
    return text() | {"decoder_input_ids": torch.randint(30000, (1, 32))}


def speech() -> dict[str, Tensor]:
    return {
        "input_features": torch.randn(1, 80, 3000),
        "decoder_input_ids": torch.randint(30000, (1, 32)),
    }


def from_torchvision(name: str, _weights: str) -> Any:
    import torchvision

    return torchvision.models.get_model(name)


def from_timm(name: str, weights: str) -> Any:
    import timm

    return timm.create_model(f"hf-hub:{weights}" if weights else name, pretrained=bool(weights))


def from_transformers(name: str, weights: str, **settings: Any) -> Any:
    import transformers

    kind = getattr(transformers, name)
    return kind.from_pretrained(weights) if weights else kind(kind.config_class(**settings))


@dataclass(frozen=True)
class Network:
    make: Callable[[str], nn.Module]
    inputs: Callable[[], dict[str, Tensor]] = image
    weights: str = ""


LLAMA: dict[str, Any] = {
    "hidden_size": 512,
    "intermediate_size": 1408,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
}
NETWORKS = {
    "resnet50": Network(partial(from_timm, "resnet50"), image, "timm/resnet50.a1_in1k"),
    "vit": Network(
        partial(from_transformers, "ViTForImageClassification", num_labels=1000),
        pixels,
        "google/vit-base-patch16-224",
    ),
    "bert": Network(partial(from_transformers, "BertModel"), text, "google-bert/bert-base-uncased"),
    "gpt2": Network(partial(from_transformers, "GPT2LMHeadModel"), text, "openai-community/gpt2"),
    "mobilenet_v3": Network(partial(from_torchvision, "mobilenet_v3_large")),
    "shufflenet": Network(partial(from_torchvision, "shufflenet_v2_x1_0")),
    "squeezenet": Network(partial(from_torchvision, "squeezenet1_1")),
    "swin": Network(partial(from_torchvision, "swin_t")),
    "convnext": Network(partial(from_timm, "convnext_tiny")),
    "efficientnet": Network(partial(from_timm, "tf_efficientnet_b0")),
    "mixer": Network(partial(from_timm, "mixer_s16_224")),
    "llama": Network(partial(from_transformers, "LlamaForCausalLM", **LLAMA), text),
    "t5": Network(partial(from_transformers, "T5Model", use_cache=False), translation),
    "whisper": Network(partial(from_transformers, "WhisperModel", use_cache=False), speech),
}


def load(name: str, pretrained: bool) -> tuple[nn.Module, dict[str, Any]]:
    torch.manual_seed(0)
    network = NETWORKS[name]
    model, inputs = network.make(network.weights * pretrained), network.inputs()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d) and not pretrained:
            layer.momentum = None  # fit it to the input, or the signal would fade to nothing
            nn.init.uniform_(layer.weight, 0.1, 0.5)
        elif isinstance(layer, nn.Linear) and not layer.weight.any():
            layer.reset_parameters()  # some classifiers start as zeros
    if not pretrained and "x" in inputs:
        model.train()(torch.randn(8, *inputs["x"].shape[1:]))
    return model.eval(), inputs


def error(actual: Any, exact: Any) -> float:
    """Of the first result: the norm of the difference, over that of the exact values."""
    ours, theirs = (
        tensors_in(dict(each) if isinstance(each, dict) else each)[0].cpu().double()
        for each in (actual, exact)
    )
    return float((ours - theirs).norm() / theirs.norm())


def to(inputs: dict[str, Tensor], dtype: torch.dtype, device: str = "cpu") -> dict[str, Tensor]:
    return {
        name: x.to(device, dtype if x.is_floating_point() else x.dtype)
        for name, x in inputs.items()
    }


def run_compiled(model: nn.Module, inputs: dict[str, Tensor]) -> tuple[Any, bool, str]:
    """The result, whether it came from one partition with no fallback, and that in words."""
    result = torch.compile(model, backend="clgen", fullgraph=True)(**inputs)
    counts = clgen.statistics()
    split = f"{counts.executions} partitions, {counts.fallbacks} fallbacks"
    return result, (counts.executions, counts.fallbacks) == (1, 0), split


def pretrained(name: str) -> tuple[bool, str]:
    model, inputs = load(name, pretrained=True)
    result, is_whole, split = run_compiled(model, inputs)
    ours = error(result, model(**inputs))
    return is_whole and ours <= 1e-4, f"error {ours:.1e}; {split}"


def half(name: str) -> tuple[bool, str]:
    model, inputs = load(name, pretrained=False)
    exact, peer = model(**inputs), "cuda" if torch.cuda.is_available() else "cpu"
    theirs = error(model.half().to(peer)(**to(inputs, torch.float16, peer)), exact)
    result, _, split = run_compiled(model.cpu(), to(inputs, torch.float16))
    ours = error(result, exact)
    return ours <= 2 * theirs, f"error {ours:.2e}, PyTorch on {peer} {theirs:.2e}; {split}"


def explain(name: str) -> tuple[bool, str]:
    model, inputs = load(name, pretrained=False)
    explanation = clgen.explain(model, **inputs)
    return explanation.graphs == 1 and not explanation.fallbacks, str(explanation)


def generate(name: str) -> tuple[bool, str]:
    model: Any = load(name, pretrained=True)[0]
    prompt = torch.tensor([[464, 3139, 286, 4881, 318]])  # "The capital of France is"
    settings = {"max_new_tokens": 64, "min_new_tokens": 64, "do_sample": False}
    expected = model.generate(prompt, **settings)
    model.forward = torch.compile(model.forward, backend="clgen")
    is_same = torch.equal(model.generate(prompt, **settings), expected)
    counts = clgen.statistics()
    return (
        is_same and counts.executions == 64 and counts.compilations <= 3,
        f"same tokens: {is_same}; {counts}",
    )


def microseconds(call: Callable[[], object]) -> float:
    return 1e6 * statistics.median(timeit.repeat(call, number=1, repeat=REPEATS))


def overhead(name: str) -> tuple[bool, str]:
    """Times whole calls, then calls that skip the device, and then torch.compile on its own."""
    model, inputs = load(name, pretrained=False)
    model, inputs = model.half(), to(inputs, torch.float16)
    call = partial(torch.compile(model, backend="clgen", fullgraph=True), **inputs)
    call()
    whole = microseconds(call)
    names = ("buffer_write_async", "execute", "buffer_read_async", "stream_wait")
    skipped: dict[str, Any] = {f"clgen_{name}": lambda *_: None for name in names}
    with patch.multiple(library(), **skipped):
        host = microseconds(call)

    def idle(module: Any, _examples: Any) -> Callable[..., Any]:
        results = [torch.empty(0) for _ in module.graph.output_node().args[0]]
        return lambda *_: results

    torch.compiler.reset()
    dynamo = microseconds(partial(torch.compile(model, backend=idle), **inputs))
    return True, f"{whole:.0f} us a call; {host:.0f} us on the host, {dynamo:.0f} of them PyTorch's"


def run(check: Callable[[str], tuple[bool, str]], name: str) -> tuple[bool, str]:
    start = time.monotonic()
    with torch.no_grad():
        is_good, report = check(name)
    return is_good, f"{report} ({time.monotonic() - start:.0f} s)"


def main() -> int:
    with_weights = [name for name, network in NETWORKS.items() if network.weights]
    checks = {
        "pretrained": (pretrained, with_weights),
        "half": (half, list(NETWORKS)),
        "generate": (generate, ["gpt2"]),
        "explain": (explain, list(NETWORKS)),
        "overhead": (overhead, ["squeezenet", "resnet50", "bert"]),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument(
        "names", nargs="*", help=f"by default all that apply of {', '.join(NETWORKS)}"
    )
    parser.add_argument("--jobs", type=int, default=1, help="processes side by side")
    given = parser.parse_args()
    check, names = checks[given.check]
    failures, context = 0, multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(given.jobs, context, max_tasks_per_child=1) as pool:
        jobs = {pool.submit(run, check, name): name for name in given.names or names}
        for job in as_completed(jobs):
            is_good, report = (False, repr(job.exception())) if job.exception() else job.result()
            print("ok  " if is_good else "FAIL", f"{jobs[job]}: {report}", flush=True)
            failures += not is_good
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
