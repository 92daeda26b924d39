"""An FX graph of ATen ops, with what can be known about it before any sizes are."""

import operator
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from .expansion import Expansion, example, expand
from .values import UnsupportedError, require

aten = torch.ops.aten
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
Sizes = Mapping[sympy.Symbol, int]


def evaluate(given: Any, sizes: Sizes) -> Any:
    """A number if `sizes` settles it, and otherwise a formula."""
    if isinstance(given, SYMBOLIC):
        given = given.node.expr
    if not isinstance(given, sympy.Basic):
        return given
    given = sympy.sympify(given.xreplace(sizes))
    if given.free_symbols:
        return given
    return int(given) if given.is_Integer else float(given) if given.is_number else bool(given)


class Evaluator:
    """`evaluate` at the sizes of one call, remembering its answers."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._known: dict[sympy.Basic, Any] = dict(sizes)

    def __call__(self, given: Any) -> Any:
        formula = given.node.expr if isinstance(given, SYMBOLIC) else given
        if not isinstance(formula, sympy.Basic):
            return formula
        if formula not in self._known:
            self._known[formula] = evaluate(formula, self._sizes)
        return self._known[formula]


def is_formula(node: Node) -> bool:
    """Whether the node is a scalar that follows from the sizes of the graph's inputs."""
    result = example(node)
    is_scalar = node.op == "call_function" and isinstance(result, (*SYMBOLIC, int, float))
    return is_scalar and not free_unbacked_symbols(result)


def is_store(node: Node) -> bool:
    """The graph is functional, apart from the updates of its inputs at the end."""
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def is_on_cpu(node: Node) -> bool:
    operands = tree_leaves([example(each) for each in (node, *node.all_input_nodes)])
    return all(each.device.type == "cpu" for each in operands if isinstance(each, torch.Tensor))


def viewed(node: Node) -> Node | None:
    """The node whose memory this one shares."""
    target = node.target
    if target is operator.getitem:
        return node.all_input_nodes[0] if viewed(node.all_input_nodes[0]) else None
    is_view = target is aten._unsafe_view.default or getattr(target, "is_view", False)
    return node.all_input_nodes[0] if is_view else None


def owner(node: Node) -> Node:
    while parent := viewed(node):
        node = parent
    return node


class Trace:
    """`weights` names the inputs that are parameters and buffers. Tensors on other devices than the
    CPU stay with PyTorch, unless `any_device`."""

    def __init__(
        self,
        module: GraphModule,
        weights: Collection[str],
        *,
        weights_are_constant: bool,
        any_device: bool = False,
    ) -> None:
        self.module = module
        self.nodes: list[Node] = list(module.graph.nodes)
        self.inputs = [node for node in self.nodes if node.op == "placeholder"]
        self.outputs: list[Any] = list(module.graph.output_node().args[0])  # type: ignore[arg-type]
        self.stores = [node for node in self.nodes if is_store(node)]
        self.owners = Counter(owner(node) for node in self.outputs if isinstance(node, Node))
        attributes = [node for node in self.nodes if node.op == "get_attr"]
        self.attributes = {n: operator.attrgetter(str(n.target))(module) for n in attributes}
        updated = {node.args[0] for node in self.stores}
        self.weights = {node for node in self.inputs if node.name in weights} - updated
        self.constants = {*attributes, *(self.weights if weights_are_constant else ())}
        self.expansions: dict[Node, Expansion] = {}
        self.refusals: dict[Node, str] = {}
        for node in self.nodes:
            is_op = node.op == "call_function" and node.target is not operator.getitem
            if is_op and not is_formula(node) and not is_store(node):
                try:
                    require(any_device or is_on_cpu(node), "a tensor is not on the CPU")
                    self.expansions[node] = expand(node)
                except UnsupportedError as error:
                    self.refusals[node] = str(error)

    def upper_limit(self, symbol: sympy.Symbol) -> Any:
        """The largest value that PyTorch's guards let through. It may be infinite."""
        mode = torch._guards.detect_fake_mode([example(node) for node in self.inputs])
        assert mode and mode.shape_env
        return mode.shape_env.bound_sympy(symbol).upper
