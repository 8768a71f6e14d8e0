"""Routes torchvision's RoI pooling, its gradients, matching and NMS through roikit.

>>> roikit.torch.enable()

Importing it also defines `torch.ops.roikit`, which a saved `torch.export` program may need.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from types import TracebackType
from typing import NamedTuple

from ._torch import drop_in, plugin, tally, torchvision_functions
from ._torch.serving import Served

__all__ = ["Stats", "disable", "enable", "is_enabled", "stats"]

_lock = threading.RLock()
_holds = 0
"""The calls of `enable` that have not ended. roikit serves while there is one."""
_era = 0
"""Counts the calls of `disable`, each of which ends all holds."""


@functools.cache
def _installed() -> list[Served]:
    drop_in.install()
    functions = []
    for entry in torchvision_functions.ENTRIES:
        try:
            functions.append(Served(entry))
        except tally.DeclinedError as reason:
            tally.count_fallback(entry.name, str(reason))
    return functions


def _set_holds(holds: int) -> None:
    global _holds
    if (holds > 0) != (_holds > 0):
        for function in _installed():
            function.switch(holds > 0)
        plugin.switch(holds > 0)
    _holds = holds


class _Hold:
    """What one call of `enable` returns. Leaving its block ends that hold and no other."""

    def __init__(self) -> None:
        self._era: int | None = None
        self.take()

    def take(self) -> None:
        with _lock:
            if self._era != _era:
                _set_holds(_holds + 1)
                self._era = _era

    def __enter__(self) -> None:
        self.take()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with _lock:
            if self._era == _era:
                _set_holds(_holds - 1)
            self._era = None


def enable() -> contextlib.AbstractContextManager[None]:
    """Switches roikit on for the whole process, on the CPU and CUDA.

    It serves `roi_align`, `roi_pool`, `ps_roi_align`, `ps_roi_pool` and `MultiScaleRoIAlign` with
    their gradients, `nms`, `batched_nms`, and the matching in torchvision's detectors, on PyTorch's
    threads and stream. What it cannot serve goes to torchvision.
    In a `with` statement it stays on until the block ends, and any others that are open. Any
    thread may switch it at any time.
    """
    return _Hold()


def disable() -> None:
    """Gives the operators back to torchvision."""
    global _era
    with _lock:
        _set_holds(0)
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
    drop_in.collect_counts()
    return Stats(*tally.read(reset))
