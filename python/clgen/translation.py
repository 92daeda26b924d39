"""Builds clgen's ops for a trace. What clgen cannot run becomes a Wildcard."""

import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from . import api
from .expansion import Call, example
from .rules import find_rule
from .rules.build import iota
from .trace import Sizes, Trace, evaluate, is_formula, is_store, owner, viewed
from .values import (
    Measured,
    Op,
    UnsupportedError,
    Value,
    fix,
    is_computed,
    op,
    ops_behind,
    require,
    symbols_of,
)


class Translation:
    """`fixed` replaces some symbols by their `sizes`, or by others. `refusals` go to PyTorch."""

    def __init__(
        self, trace: Trace, sizes: Sizes, fixed: Sizes, refusals: Mapping[Node, str]
    ) -> None:
        self.trace, self.sizes, self.fixed = trace, sizes, fixed
        self.refusals = {**trace.refusals, **refusals}
        self.entries: dict[Value, Node] = {}  # the values that come from the host
        self.exits: dict[Node, Value] = {}  # and those that go to it
        self.ports: dict[Value, Node] = {}  # both kinds
        self.effects: list[Value] = []  # of the ops that have to run, and in this order
        self._values: dict[Node, Any] = {}
        self._wildcards: dict[Node, Op | None] = {}  # for each node whose result the host has
        for node in trace.nodes:
            if node.op in ("placeholder", "get_attr"):
                self._enter(node, None)
            elif node.op == "call_function" and not is_formula(node) and not is_store(node):
                self._translate(node)

    def _describe(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [self._describe(item) for item in given]
        if not isinstance(given, torch.Tensor):
            return self._scalar(given)
        require(given.dtype in api.DTYPES, f"clgen has no {given.dtype}")
        require(given.layout == torch.strided, f"clgen has no {given.layout}")
        require(given.dim() <= api.MAX_RANK, f"a tensor has over {api.MAX_RANK} dimensions")
        return Value(given.dtype, tuple(map(self._scalar, given.shape)))

    def _scalar(self, given: Any) -> Any:
        result = evaluate(given, self.fixed)
        require(symbols_of([result]) <= self.sizes.keys(), "a size or a scalar depends on data")
        return result

    def _enter(self, node: Node, wildcard: Op | None) -> None:
        self._wildcards[node] = wildcard
        if not isinstance(example(node), torch.Tensor):
            return
        try:
            described = self._describe(example(node))
        except UnsupportedError:
            return  # its users will say why
        shape = tuple(Measured(size) if is_computed(size) else size for size in described.shape)
        value = Value(described.dtype, shape, wildcard)
        self.entries[value] = self.ports[value] = node
        if wildcard:
            wildcard.outputs.append(value)
        for dim, size in enumerate(described.shape):
            if is_computed(size):  # shows the library that the extent equals its formula
                value = op("Gather", value.resized(dim, size), value, iota(size), axis=dim)
        self._values[node] = value

    def _translate(self, node: Node) -> None:
        if node.target is operator.getitem:
            parent, index = node.all_input_nodes[0], node.args[1]
            if parent in self._wildcards:
                self._enter(node, self._wildcards[parent])
            else:
                self._values[node] = self._values[parent][index]
            return
        if node not in self.refusals:
            try:
                self._values[node] = self._build(node)
                return
            except UnsupportedError as error:
                self.refusals[node] = str(error)
        needs = self.needs(node.all_input_nodes)
        is_impure = node.is_impure() or example(node) is None
        wildcard = Op("Wildcard", needs + self.effects[-1:] * is_impure, [], {}, node)
        wildcard.outputs.append(Value(torch.bool, (), wildcard))  # stands for having run
        self.effects += wildcard.outputs * is_impure
        self._enter(node, wildcard)

    def _build(self, node: Node) -> Any:
        known = {id(example(source)): self._values.get(source) for source in node.all_input_nodes}

        def find(given: Any) -> Any:
            if isinstance(given, list | tuple):
                return [find(item) for item in given]
            described = self._describe(given)
            if not isinstance(given, torch.Tensor) or 0 in described.shape:
                return described
            require(known.get(id(given)), "its decomposition holds a constant tensor")
            return known[id(given)]

        expansion = self.trace.expansions[node]
        for call in expansion.calls:
            built = self._call(call, find(call.arguments))
            known |= zip(map(id, tree_leaves(call.result)), tree_leaves(built), strict=True)
        result = find(expansion.result)
        expected = tree_leaves(self._describe(example(node)))
        for value, wanted in zip(tree_leaves(result), expected, strict=True):
            is_right = not wanted or (value.dtype, value.shape) == (wanted.dtype, wanted.shape)
            if not is_right:
                fix(*value.shape, *wanted.shape)
            require(is_right, "its decomposition gives another type or shape")
        for new in ops_behind(filter(None, tree_leaves(result)), only_new=True):
            new.node = node
        return result

    def _call(self, call: Call, arguments: list[Any]) -> Any:
        rule = find_rule(call.target)
        assert rule
        out = self._describe(call.result)
        results = [value for value in tree_leaves(out) if value]
        if all(0 in value.shape for value in results):
            return out
        leaves = tree_leaves(arguments)
        has_empty = any(isinstance(leaf, Value) and 0 in leaf.shape for leaf in leaves)
        require(not has_empty or call.target is torch.ops.aten.cat.default, "a tensor is empty")
        if not rule.symbolic:
            fix(*leaves)
        return rule.build(out, *arguments)

    def is_replayed(self, node: Node) -> bool:
        """Views cost nothing on the host, and PyTorch gives them its own strides and aliasing."""
        return node not in self._wildcards and node not in self.exits and bool(viewed(node))

    def is_empty(self, node: Node) -> bool:
        return node not in self._wildcards and 0 in getattr(self._values.get(node), "shape", ())

    def needs(self, nodes: Iterable[Node]) -> list[Value]:
        """The values that have to be ready before the host has the results of these nodes."""
        needed = []
        for node in nodes:
            while self.is_replayed(node):
                node = node.all_input_nodes[0]
            if wildcard := self._wildcards.get(node):
                needed.append(wildcard.outputs[0])
            elif node in self._values and node not in self._wildcards and not self.is_empty(node):
                needed.append(self.exit(node))
        return needed

    def exit(self, node: Node, *, again: bool = False) -> Value:
        """A copy in a layout for the host, which leaves the value's own free for other users."""
        if again or node not in self.exits:
            # A Wildcard's result may have no value, for lack of its type.
            value = self._values.get(node) or self.needs([node])[0]
            self.exits[node] = op("Reorder", value, value)
            ops_behind([self.exits[node]], only_new=True)[-1].node = node
            self.ports[self.exits[node]] = node
        return self.exits[node]

    def results(self, unaliased: Collection[Node]) -> list[Value]:
        """All that a call has to compute. For `unaliased` outputs, sharing memory is no concern."""
        outputs = [node for node in self.trace.outputs if isinstance(node, Node)]
        for node in outputs:
            if viewed(node) and (node in unaliased or self.trace.owners[owner(node)] == 1):
                self._download_view(node)
        stored = [source for store in self.trace.stores for source in store.all_input_nodes]
        return list(dict.fromkeys(self.needs(outputs + stored) + self.effects[-1:]))

    def _download_view(self, node: Node) -> None:
        """Spares the transfer of all that the view is a view of."""
        base = node
        while self.is_replayed(base):
            base = base.all_input_nodes[0]
        tensor = example(node)
        if base in self._wildcards or self.is_empty(node):
            return
        strides = [evaluate(stride, self.sizes) for stride in tensor.stride()]
        step = 1
        for stride, size in sorted(zip(strides, self.shape(node), strict=True)):
            if size > 1 and stride < step:
                return  # its elements may overlap
            step += stride * (size - 1)
        self.exit(node)

    def shape(self, node: Node) -> list[int]:
        return [evaluate(size, self.sizes) for size in example(node).shape]
