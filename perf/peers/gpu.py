"""Times torchvision's CUDA kernels."""

from __future__ import annotations

from collections.abc import Callable

from .case import Case
from .engines import SIGMOID, torch_call


def _best_ms(call: Callable[[], object], calls: int = 10, runs: int = 10) -> float:
    import torch

    call()
    times = []
    for _ in range(runs):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(float(start.elapsed_time(end)) / calls)
    return min(times)


def gpu_ms(case: Case, precision: str) -> float:
    """In the faster of its layouts. The yardstick for YoloBoxHead is a device-to-device copy."""
    import torch

    dtype = torch.float16 if precision == "f16" else torch.float32
    tensors = [torch.from_numpy(array).cuda() for array in case.inputs]
    planar = [t.to(dtype) if t.is_floating_point() else t for t in tensors]
    if case.op == SIGMOID:
        target = torch.empty_like(planar[0])
        return _best_ms(lambda: target.copy_(planar[0]))
    last = [t.to(memory_format=torch.channels_last) if t.ndim == 4 else t for t in planar]
    call = torch_call(case)
    return min(_best_ms(lambda: call(*planar)), _best_ms(lambda: call(*last)))
