"""Each op of the table against eager, on PyTorch's own OpInfo samples.

By default some ops run one sample each. --thorough runs every op on every sample, with gradients.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest
import torch
from clgen.compiling import CompiledGraph
from clgen.exporting import trace_whole
from clgen.partitioning import Options
from clgen.trace import Trace
from torch import Tensor
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.aot_autograd import aot_function
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

QUICK = """
add addmm argmax bmm cat clamp constant_pad_nd cumsum div.floor_rounding gather index_add lt
__getitem__ log_softmax masked_fill matmul scatter_add slice_scatter var_mean where
F.adaptive_avg_pool2d F.avg_pool2d F.batch_norm F.conv2d F.conv_transpose1d F.elu F.embedding
F.group_norm F.layer_norm F.max_pool2d F.rms_norm F.scaled_dot_product_attention
"""
OTHERS = """
abs acos all amax amin any arange argmin asin atan atan2 baddbmm bitwise_and bitwise_not bitwise_or
bitwise_xor bool ceil clamp_max clamp_min clone contiguous cos cosh div.no_rounding_mode
div.trunc_rounding dot eq erf exp expand expm1 fill flatten flip float floor floor_divide fmod full
full_like ge gt half index_put index_copy index_select isinf isnan le log log1p logical_and
logical_not logical_or logical_xor long max.reduction_no_dim max.reduction_with_dim maximum mean
min.reduction_no_dim min.reduction_with_dim minimum mm mul mv ne neg new_full new_ones new_zeros
ones ones_like permute pow prod reciprocal remainder repeat reshape roll round rsqrt rsub
scalar_tensor scatter scatter_reduce.amax scatter_reduce.prod scatter_reduce.sum select
select_scatter sgn sigmoid sign sin sinh slice softmax split split_with_sizes sqrt square squeeze
stack std sub sum t tan tanh transpose tril trunc unbind unfold unsafe_split unsqueeze var view
zeros zeros_like native_batch_norm native_layer_norm torch.ops.aten._safe_softmax.default
F.adaptive_avg_pool3d F.adaptive_max_pool2d F.adaptive_max_pool3d F.avg_pool1d F.avg_pool3d F.conv1d
F.conv3d F.conv_transpose2d F.cross_entropy F.gelu F.hardsigmoid F.hardswish F.hardtanh
F.interpolate.bilinear F.interpolate.nearest F.leaky_relu F.linear F.max_pool3d F.mish F.normalize
F.pad.reflect F.pad.replicate F.relu F.relu6 F.silu F.softplus
"""
# torch.compile breaks these up before clgen sees them, and export does not.
WHOLE = """
matmul F.adaptive_avg_pool2d F.adaptive_avg_pool3d F.interpolate.bilinear F.interpolate.nearest
F.linear F.max_pool2d F.max_pool3d F.rms_norm F.scaled_dot_product_attention
"""
INFOS = {info.full_name.replace("nn.functional.", "F."): info for info in op_db}
OTHER_TYPES = (torch.float16, torch.int64, torch.bool)
MOST_SAMPLES = 40  # pooling has thousands, of which these are spread evenly
FEW_SAMPLES = 3  # for gradients, and for the other types


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    names = QUICK + OTHERS * metafunc.config.getoption("thorough")
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", names.split())


def smallest_tensor(sample: Any) -> int:
    leaves = tree_leaves((sample.input, sample.args))
    return min(leaf.numel() for leaf in leaves if isinstance(leaf, Tensor))


def samples(name: str, dtype: torch.dtype, count: int, gradients: bool = False) -> list[Any]:
    found = [
        sample
        for sample in INFOS[name].sample_inputs("cpu", dtype, requires_grad=gradients)
        if not sample.kwargs.get("dropout_p")
    ]
    if count == 1:
        return [max(found, key=smallest_tensor)]
    return found[:: -(-len(found) // count)]


def outcome(function: Callable[..., Any], tensors: list[Tensor]) -> list[Tensor]:
    """The results, and then the gradients of a weighted sum of them."""
    tensors = [tensor.detach().clone().requires_grad_(tensor.requires_grad) for tensor in tensors]
    results = tree_leaves(function(*tensors))
    ends = [result for result in results if result.requires_grad]
    weights = [torch.arange(end.numel()).cos().view(end.shape).to(end.dtype) for end in ends]
    sources = [tensor for tensor in tensors if tensor.requires_grad]
    gradients = torch.autograd.grad(ends, sources, weights, materialize_grads=True) if ends else ()
    return [*results, *gradients]


def check(name: str, sample: Any, exports: bool = False) -> list[str]:
    """Returns the reasons for any fallbacks. torch.compile would only add the time to trace."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    reasons: list[str] = []

    def function(*tensors: Tensor) -> Any:
        given = iter(tensors)
        filled = [next(given) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        first, args, kwargs = tree_unflatten(filled, structure)
        return INFOS[name].op(first, *args, **kwargs)

    def compiler(gm: Any, example_inputs: Any) -> Any:
        trace = Trace(gm, (), weights_are_constant=False)
        graph = CompiledGraph(trace, Options(offload_all=True), len(trace.outputs), slice(0))

        def run(*arguments: Any) -> Any:
            reasons.extend(graph.partition({}).fallbacks().values())
            return graph.run(list(arguments))

        return make_boxed_func(run)

    def exported(*tensors: Tensor) -> Any:
        program = trace_whole(function, (tensors, {}))
        return compiler(program.graph_module, tensors)(list(tensors))

    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    try:
        actual = outcome(exported if exports else aot_function(function, compiler), tensors)
    except (DataDependentOutputException, DynamicOutputShapeException):
        return ["PyTorch cannot trace it"]
    expected = outcome(function, tensors)
    is_half = any(each.dtype == torch.float16 for each in tensors + expected)
    compare = partial(assert_close, actual, tolerance=2e-3 if is_half else 1e-5, sample=sample)
    try:
        compare(expected)
    except AssertionError:  # the rounding error may be eager's own
        exact = outcome(function, [x.double() if x.is_floating_point() else x for x in tensors])
        compare([x.to(like.dtype) for x, like in zip(exact, expected, strict=True)])
    return reasons


def assert_close(
    actual: list[Tensor], expected: list[Tensor], tolerance: float, sample: Any
) -> None:
    """For floats, the tolerance is relative to each element and to the largest."""
    for ours, theirs in zip(actual, expected, strict=True):
        scale = max([1, *theirs.detach().float().nan_to_num(0, 0, 0).abs().flatten().tolist()])
        relative = tolerance * theirs.is_floating_point()
        torch.testing.assert_close(
            ours,
            theirs,
            rtol=relative,
            atol=relative * scale,
            equal_nan=True,
            msg=lambda text: f"{text}\n{sample.summary()}",
        )


def trials(name: str, is_thorough: bool) -> Iterator[Any]:
    info = INFOS[name]
    types = [each for each in (torch.float32, *OTHER_TYPES) if each in info.supported_dtypes("cpu")]
    yield from samples(name, types[0], MOST_SAMPLES if is_thorough else 1)
    if is_thorough:
        for dtype in types[1:]:
            yield from samples(name, dtype, FEW_SAMPLES)
        if info.supports_autograd and types[0] == torch.float32:
            yield from samples(name, torch.float32, FEW_SAMPLES, gradients=True)


def test_op(name: str, pytestconfig: pytest.Config) -> None:
    is_thorough = pytestconfig.getoption("thorough")
    reasons = [check(name, sample) for sample in trials(name, is_thorough)]
    if name in WHOLE.split():
        chosen = samples(name, torch.float32, MOST_SAMPLES if is_thorough else 1)
        reasons += [check(name, sample, exports=True) for sample in chosen]
    print(f"{reasons.count([])} of {len(reasons)} had no fallback", *set(tree_leaves(reasons)))
    assert [] in reasons
