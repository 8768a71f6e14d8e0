"""Routes the detection operators of torchvision, transformers and Ultralytics through roikit.

>>> roikit.torch.enable()

Importing it also defines `torch.ops.roikit`, which a saved `torch.export` program may need.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
import threading
from collections.abc import Iterable
from types import ModuleType, TracebackType
from typing import NamedTuple

from ._torch import (
    attention_extension,
    attention_functions,
    imports,
    plugin,
    tally,
    ultralytics_functions,
)
from ._torch.serving import Entry, Served, defined_in

_HAS_TORCHVISION = importlib.util.find_spec("torchvision") is not None
if _HAS_TORCHVISION:
    from ._torch import drop_in, torchvision_functions, torchvision_masks, torchvision_stages

__all__ = ["Stats", "disable", "enable", "is_enabled", "stats"]

_lock = threading.RLock()
_holds = 0
"""The calls of `enable` that have not ended. roikit serves while there is one."""
_era = 0
"""Counts the calls of `disable`, each of which ends all holds."""
_functions: list[Served] = []


def _serve(entries: Iterable[Entry]) -> None:
    for entry in entries:
        try:
            function = Served(entry)
        except tally.DeclinedError as reason:
            tally.count_fallback(entry.name, str(reason))
            continue
        with _lock:
            _functions.append(function)
            function.switch(_holds > 0)


def _serve_in(entries: Iterable[Entry], module: ModuleType) -> None:
    _serve(defined_in(module, entries))


@functools.cache
def _install() -> None:
    if _HAS_TORCHVISION:
        drop_in.install()
        for table in (torchvision_functions, torchvision_stages, torchvision_masks):
            _serve(table.ENTRIES)
    for table in (attention_functions, ultralytics_functions):
        imports.watch(table.MODULES, functools.partial(_serve_in, table.ENTRIES))


def _switch(on: bool) -> None:
    _install()
    for function in _functions:
        function.switch(on)
    plugin.switch(on)
    if on:
        sys.modules.setdefault(attention_extension.NAME, attention_extension)
    elif sys.modules.get(attention_extension.NAME) is attention_extension:
        del sys.modules[attention_extension.NAME]


def _set_holds(holds: int) -> None:
    global _holds
    if (holds > 0) != (_holds > 0):
        _switch(holds > 0)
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

    It serves torchvision's pooling with its gradients, its suppression and matching, and all the
    steps around its detectors' networks, on PyTorch's threads and stream. It serves Ultralytics'
    suppression and masks, and deformable attention there, in transformers, and as the module
    `MultiScaleDeformableAttention`. What it cannot serve goes to its library.
    In a `with` statement it stays on until the block ends, and any others that are open. Any
    thread may switch it at any time.
    """
    return _Hold()


def disable() -> None:
    """Gives the operators back to their libraries."""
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
    """How many went to their library, by operator and reason."""


def stats(reset: bool = False) -> Stats:
    """Counts the calls since the start, or since the last reset."""
    if _HAS_TORCHVISION:
        drop_in.collect_counts()
    return Stats(*tally.read(reset))
