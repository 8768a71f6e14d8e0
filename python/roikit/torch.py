"""Routes torchvision's RoI pooling and NMS through roikit, in unmodified models.

>>> roikit.torch.enable()
"""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import threading
import warnings
from collections.abc import Callable
from types import TracebackType
from typing import Any, NamedTuple

import torch
import torchvision

from ._arrays import library_of
from ._dialects import index_first, node_for
from ._run import PLANAR_OUT, call

__all__ = ["Stats", "disable", "enable", "is_enabled", "stats"]

_REALS = (torch.float32, torch.bfloat16, torch.float16)
_served: collections.Counter[str] = collections.Counter()
_fallbacks: collections.Counter[tuple[str, str]] = collections.Counter()
_lock = threading.RLock()
_library: Any = None
"""Holds the kernels for good, since removing one would free it under a thread that runs it."""
_holds = 0
"""The calls of `enable` that have not ended. The kernels serve while there is one."""
_era = 0
"""Counts the calls of `disable`, each of which ends all holds."""


class _DeclinedError(Exception):
    """The call is torchvision's to serve, for the reason given."""


def _run(op: str, attributes: dict[str, Any], *inputs: Any) -> list[Any]:
    for x in inputs:
        if x.dtype.is_floating_point and x.dtype not in _REALS:
            raise _DeclinedError(f"the type is {x.dtype}")
    try:
        node = node_for(op, "torchvision", attributes)
    except (ValueError, TypeError) as error:
        raise _DeclinedError(str(error)) from None
    # A bad batch index is found only as the call runs. It is raised, since torchvision would read
    # out of bounds.
    return call(
        inputs[0], node._core, inputs, PLANAR_OUT, only_results=True, declined=_DeclinedError
    )


def _pool(op: str, x: Any, rois: Any, scale: float, rows: int, columns: int, **more: Any) -> Any:
    return _run(op, {"output_size": (rows, columns), "spatial_scale": scale, **more}, x, rois)[0]


def _roi_align(
    x: Any, rois: Any, scale: float, rows: int, columns: int, ratio: int, aligned: bool
) -> Any:
    return _pool("RoiAlign", x, rois, scale, rows, columns, sampling_ratio=ratio, aligned=aligned)


def _with_channel_map(y: Any) -> tuple[Any, Any]:
    """Backward wants to know which channel each bin read, which is the same for every box."""
    channels = torch.arange(y.shape[1:].numel(), dtype=torch.int32, device=y.device)
    return y, channels.view(y.shape[1:]).expand(y.shape).contiguous()


def _ps_roi_align(x: Any, rois: Any, scale: float, rows: int, columns: int, ratio: int) -> Any:
    return _with_channel_map(
        _pool("PsRoiAlign", x, rois, scale, rows, columns, sampling_ratio=ratio)
    )


def _ps_roi_pool(*arguments: Any) -> Any:
    return _with_channel_map(_pool("PsRoiPool", *arguments))


def _is_called_by(function: Callable[..., Any]) -> bool:
    """Whether the nearest caller outside PyTorch's dispatch and this module is `function`."""
    frame = inspect.currentframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module != __name__ and not module.startswith(("torch._ops", "torch._library")):
            return frame.f_code is inspect.unwrap(function).__code__
        frame = frame.f_back
    return False


def _roi_pool(x: Any, rois: Any, *arguments: Any) -> Any:
    # roikit does not say where each maximum was. That is known to be unwanted only when
    # torchvision's own function, which drops it, is the caller: a compiled graph may keep it for
    # its backward pass, though no tensor here requires a gradient.
    if x.requires_grad or rois.requires_grad or not _is_called_by(torchvision.ops.roi_pool):
        raise _DeclinedError("the places of the maxima may be needed")
    y = _pool("RoiPool", x, rois, *arguments)
    # -1 means that a bin has no maximum, so that no reader could be led astray.
    return y, torch.full((), -1, dtype=torch.int32, device=y.device).expand(y.shape)


def _nms(*arguments: Any) -> Any:
    *inputs, threshold = arguments
    return _run("Nms", {"iou_threshold": threshold}, *inputs)[0]


def _is_plain_call(*tensors: Any) -> bool:
    """Whether the call is being run, on ordinary tensors, and not recorded."""
    return all(
        type(x) in (torch.Tensor, torch.nn.Parameter) and (x.is_cpu or x.is_cuda) for x in tensors
    ) and not (
        torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._functorch.peek_interpreter_stack() is not None
    )


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    if not _is_plain_call(boxes, scores, idxs):
        return NotImplemented
    kept = _nms(boxes, scores, idxs, iou_threshold)
    ranked = scores[kept]
    if kept.is_cpu and (ranked[1:] == ranked[:-1]).any():
        # Equal scores come out as PyTorch's unstable sort happens to leave them.
        kept = kept.sort().values
        return kept[scores[kept].sort(descending=True).indices]
    return kept


def _multi_scale(
    x_filtered: list[Any],
    boxes: list[Any],
    output_size: Any,
    sampling_ratio: int,
    scales: Any,
    mapper: Any,
) -> Any:
    # torchvision's own steps then pool level by level, through roikit, and keep the gradient.
    if (
        mapper is None
        or mapper.eps != 1e-6
        or not _is_plain_call(*x_filtered, *boxes)
        or any(library_of(x).needs_gradient(x) for x in x_filtered)
        or len({x.dtype for x in x_filtered}) != 1
        or not boxes
        or any(b.dtype != torch.float32 or b.shape[1:] != (4,) for b in boxes)
        or len(scales or ()) < 2
        or (2.0**-mapper.k_min, 2.0**-mapper.k_max) != (scales[0], scales[-1])
    ):
        return NotImplemented
    attributes = {
        "output_size": output_size,
        "sampling_ratio": sampling_ratio,
        "scales": tuple(scales),
        "canonical_scale": mapper.s0,
        "canonical_level": mapper.lvl0,
    }
    rois = index_first([b.detach() for b in boxes], None)  # torchvision gives boxes no gradient
    return _run("MultiLevelRoiAlign", attributes, rois, *x_filtered)[0]


def _note_fallback(name: str, reason: Exception) -> None:
    # Reasons quote shapes, so there could be no end of them.
    known = (name, str(reason)) in _fallbacks or len(_fallbacks) < 100
    _fallbacks[name, str(reason) if known else "other reasons"] += 1


def _kernel(name: str, ours: Callable[..., Any], theirs: Any) -> Callable[..., Any]:
    def kernel(keyset: Any, *arguments: Any) -> Any:
        if not _holds:
            return theirs.call_boxed(keyset, *arguments)
        try:
            result = ours(*arguments)
        except _DeclinedError as reason:
            _note_fallback(name, reason)
            return theirs.call_boxed(keyset, *arguments)
        _served[name] += 1
        return result

    return kernel


def _function(name: str, ours: Callable[..., Any], theirs: Any) -> Callable[..., Any]:
    def function(*arguments: Any, **keywords: Any) -> Any:
        if not torch.compiler.is_compiling() and _holds:
            try:
                result = ours(*arguments, **keywords)
            except _DeclinedError as reason:
                _note_fallback(name, reason)
            else:
                if result is not NotImplemented:
                    _served[name] += 1
                    return result
        return theirs(*arguments, **keywords)

    # TorchScript compiles this one in its place.
    original = getattr(theirs, "__original_fn", theirs)
    function.__prepare_scriptable__ = lambda: original  # type: ignore[attr-defined]
    return functools.wraps(theirs, updated=())(function)


def _install() -> Any:
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(f"PyTorch is {torch.__version__}; roikit.torch needs 2.10 or later")
    library = torch.library.Library("torchvision", "IMPL")
    kernels: dict[str, Callable[..., Any]] = {
        "roi_align": _roi_align,
        "roi_pool": _roi_pool,
        "ps_roi_align": _ps_roi_align,
        "ps_roi_pool": _ps_roi_pool,
        "nms": _nms,
    }
    for name, ours in kernels.items():
        for key in ("CPU", "CUDA"):
            if torch._C._dispatch_has_kernel_for_dispatch_key(f"torchvision::{name}", key):
                theirs = torch.library.get_kernel(f"torchvision::{name}", key)
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered")
                    library.impl(name, _kernel(name, ours, theirs), key, with_keyset=True)
    # The public functions look these up on every call, however they themselves were imported.
    functions: list[tuple[str, Any, str, Callable[..., Any]]] = [
        ("batched_nms", torchvision.ops.boxes, "_batched_nms_vanilla", _batched_nms),
        ("MultiScaleRoIAlign", torchvision.ops.poolers, "_multiscale_roi_align", _multi_scale),
    ]
    for name, module, attribute, ours in functions:
        if (theirs := getattr(module, attribute, None)) is not None:
            setattr(module, attribute, _function(name, ours, theirs))
    return library


class _Hold:
    """What one call of `enable` returns. Leaving its block ends that hold and no other."""

    def __init__(self) -> None:
        self._era: int | None = None
        self.take()

    def take(self) -> None:
        global _library, _holds
        with _lock:
            if _library is None:
                _library = _install()
            if self._era != _era:
                self._era = _era
                _holds += 1

    def __enter__(self) -> None:
        self.take()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        global _holds
        with _lock:
            if self._era == _era:
                _holds -= 1
            self._era = None


def enable() -> contextlib.AbstractContextManager[None]:
    """Switches roikit on for the whole process, on the CPU and CUDA.

    It serves `roi_align`, `roi_pool`, `ps_roi_align`, `ps_roi_pool`, `nms`, `batched_nms` and
    `MultiScaleRoIAlign`, with PyTorch's thread count. What it cannot serve goes to torchvision.
    In a `with` statement it stays on until the block ends, and any others that are open. Any
    thread may switch it at any time.
    """
    return _Hold()


def disable() -> None:
    """Gives the operators back to torchvision."""
    global _holds, _era
    with _lock:
        _holds = 0
        _era += 1


def is_enabled() -> bool:
    return _holds > 0


class Stats(NamedTuple):
    served: dict[str, int]
    """How many calls of each operator roikit ran."""
    fallbacks: dict[tuple[str, str], int]
    """How many went to torchvision, by operator and reason."""


def stats(reset: bool = False) -> Stats:
    """Counts the calls since the start, or since the last reset."""
    counts = Stats(dict(_served), dict(_fallbacks))
    if reset:
        _served.clear()
        _fallbacks.clear()
    return counts
