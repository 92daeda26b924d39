"""Writes a model as files for the tools and the C API."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from . import api
from .device import address
from .graph import Graph, dense_strides
from .partitioning import Options, Partitioning
from .trace import Trace
from .translation import Translation
from .values import Value


@dataclass(frozen=True)
class Exported:
    """The ids of the tensors in an exported graph."""

    inputs: list[int]  # the tensors among the arguments, in order
    outputs: list[int]  # the tensors in the result, in order
    weights: dict[str, int]
    updates: dict[int, int]  # for each input that the model changes, the output with its new values


class TensorsOf(torch.nn.Module):
    """Gives the tensors in a model's result, and drops objects that PyTorch cannot see into."""

    def __init__(self, model: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[torch.Tensor]:
        return tensors_in(self.model(*args, **kwargs))


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def trace_whole(model: Callable[..., Any], arguments: Any) -> ExportedProgram:
    """A functional graph of the model on (args, kwargs), with no op decomposed."""
    with torch.no_grad():
        return torch.export.export(TensorsOf(model), arguments).run_decompositions({})


class Exporter:
    def __init__(self, program: ExportedProgram, arguments: Any, options: Options) -> None:
        signature, graph = program.graph_signature, program.graph
        state = program.state_dict | program.constants
        nodes = {node.name: node for node in graph.nodes}
        given = iter(tree_leaves(arguments))
        self.tensors: dict[Node, Any] = {}
        self.names: dict[Node, str] = {}  # of the weights
        for spec, node in zip(
            signature.input_specs, graph.find_nodes(op="placeholder"), strict=True
        ):
            if spec.kind == InputKind.USER_INPUT:
                self.tensors[node] = next(given)
            else:
                self.tensors[node], self.names[node] = state[str(spec.target)], str(spec.target)
        nodes |= {name: node for node, name in self.names.items()}

        results = list(zip(signature.output_specs, graph.output_node().args[0], strict=True))  # type: ignore[arg-type]
        self.outputs = [node for spec, node in results if spec.kind == OutputKind.USER_OUTPUT]
        self.updates = {nodes[spec.target]: node for spec, node in results if spec.target}
        weights = {node.name for node in self.names if node not in self.updates}
        trace = Trace(program.graph_module, weights, weights_are_constant=True, any_device=True)
        self.tensors |= trace.attributes
        self.partitioning = Partitioning(trace, {}, options, self._results)

    def _results(self, translation: Translation) -> list[Value]:
        return [
            translation.exit(node, again=True) for node in (*self.outputs, *self.updates.values())
        ]

    def write(self, folder: Path) -> Exported:
        if fallbacks := self.partitioning.fallbacks():
            lines = [f"\n  {node.name} ({node.target}): {why}" for node, why in fallbacks.items()]
            raise api.Error(
                f"these ops would fall back to PyTorch:{''.join(lines)}", api.UNSUPPORTED
            )
        boundary = self.partitioning.boundary
        entries = {node: value for value, node in self.partitioning.translation.entries.items()}
        arguments = [
            entries[n]
            for n in self.tensors
            if n.op == "placeholder" and n in entries and n not in self.names
        ]
        for value in boundary.constants:
            boundary.strides[value] = dense_strides(value.shape, range(value.rank))
        graph = Graph(boundary, numbered=[*arguments, *boundary.outputs])
        ids = {node: graph.tensors[v].id for node, v in entries.items() if v in graph.tensors}
        used = {value for op in graph.ops for value in op.inputs}

        folder.mkdir(parents=True, exist_ok=True)
        inputs = [
            (graph.tensors[v], self.tensors[node]) for node, v in entries.items() if v in used
        ]
        save_tensors(folder / "inputs.safetensors", inputs)
        api.library().clgen_graph_save(graph.handle, os.fsencode(folder / "graph.json"))
        results = [graph.tensors[value].id for value in boundary.outputs]
        return Exported(
            inputs=list(range(len(arguments))),
            outputs=results[: len(self.outputs)],
            weights={
                name.removeprefix("model."): ids[node]
                for node, name in self.names.items()
                if node in ids
            },
            updates={
                ids[node]: result
                for node, result in zip(self.updates, results[len(self.outputs) :], strict=True)
                if node in ids
            },
        )


def save_tensors(path: Path, tensors: list[tuple[api.Tensor, torch.Tensor]]) -> None:
    images = [tensor.detach().cpu().contiguous() for _, tensor in tensors]
    arrays = [
        api.Array(description.id, address(image), image.nbytes)
        for (description, _), image in zip(tensors, images, strict=True)
    ]
    descriptions = api.array(api.Tensor, [description for description, _ in tensors])
    api.library().clgen_safetensors_save(
        os.fsencode(path), descriptions, api.array(api.Array, arrays), len(arrays)
    )


def export(
    model: Callable[..., Any],
    args: torch.Tensor | Sequence[Any],
    folder: str | os.PathLike[str],
    kwargs: Mapping[str, Any] | None = None,
    *,
    fpmath_mode: str = "strict",
) -> Exported:
    """Writes `model(*args, **kwargs)` as graph.json, with its weights and these arguments in
    inputs.safetensors. Raises Error, and writes nothing, if an op would fall back to PyTorch.
    """
    options = Options(fpmath_mode, offload_all=True)
    arguments = ((args,) if isinstance(args, torch.Tensor) else tuple(args), dict(kwargs or {}))
    return Exporter(trace_whole(model, arguments), arguments, options).write(Path(folder))
