"""CLBlast, called from C on the same queue and buffers as clgen."""

import ctypes
import json
from collections.abc import Sequence
from ctypes import c_char_p, c_size_t
from pathlib import Path

import torch.nn.functional as F
from convolutions import Convolution
from library import Argument, Device, Execution
from matmuls import Matmul
from measuring import PEER_SLACK, Method, check
from torch import Tensor
from workload import Workload


def tuned_parameters(folder: Path) -> dict[str, dict[str, int]]:
    """The fastest f32 settings for each kernel, from the files that CLBlast's tuners write."""
    runs = [json.loads(path.read_bytes()) for path in folder.glob("clblast_*_32.json")]
    if not runs:
        raise ValueError(f"{folder} holds no clblast_*_32.json from CLBlast's tuners")
    best = {}
    for run in sorted(runs, key=lambda run: -float(run["best_time"])):
        # "xgemm_direct_2" is a phase of tuning the kernel XgemmDirect.
        kernel = "".join(word.title() for word in run["kernel_family"].split("_") if word.isalpha())
        pairs = (pair.split("=") for pair in run["best_parameters"].split())
        best[kernel] = {name: int(value) for name, value in pairs}
    return best


def require(status: int) -> None:
    if status:
        raise RuntimeError(f"CLBlast returned status {status}")


class ClblastPeer:
    def __init__(self, module: Path, device: Device, tuning: Path | None) -> None:
        self._api, self._device = ctypes.CDLL(str(module)), device
        self._label = "CLBlast tuned" if tuning else "CLBlast untuned"
        for kernel, parameters in (tuned_parameters(tuning) if tuning else {}).items():
            count = len(parameters)
            names = (c_char_p * count)(*map(str.encode, parameters))
            values = (c_size_t * count)(*parameters.values())
            require(
                self._api.peer_tune(device.handle, kernel.encode(), names, values, c_size_t(count))
            )

    def time(
        self, method: Method, workload: Workload, execution: Execution, inputs: Sequence[Tensor]
    ) -> dict[str, float]:
        """Microseconds for the product or the convolution alone: CLBlast fuses nothing."""
        w, a, b = workload, inputs[0].double(), inputs[1].double()
        if isinstance(w, Matmul):
            function, expected = self._api.peer_gemm, w.problem().function(a, b)
            sizes = [w.m, w.n, w.k, *(letter == "t" for letter in w.transposes)]
        elif isinstance(w, Convolution):
            function, expected = self._api.peer_convolution, F.conv2d(a, b, None, w.stride, w.pad)
            sizes = [w.batch, w.channels, w.size, w.filters, w.kernel, w.stride, w.pad]
        else:
            raise RuntimeError("CLBlast has no such routine")
        places = [place for copy in execution.places for place in (copy[0], copy[1], copy[-1])]
        arguments = (
            self._device.handle,
            (c_size_t * len(sizes))(*sizes),
            (Argument * len(places))(*places),
            c_size_t(len(execution.places)),
        )
        execution.poison_outputs()
        require(function(*arguments))
        check(execution.read_outputs(), expected, PEER_SLACK)
        total = method.microseconds(lambda: require(function(*arguments)), execution.wait)
        return {self._label: total / len(execution.places)}
