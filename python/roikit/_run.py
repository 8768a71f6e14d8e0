"""Hands a call to the core, on the right threads or stream."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._arrays import Array, Torch, library_of

AS_GIVEN = _core.Options()
PLANAR_OUT = _core.Options(out_layout="ncsp")

_threads = 0

os.register_at_fork(after_in_child=_core.after_fork)


def set_num_threads(threads: int | None) -> None:
    """Sets how many threads a call on the CPU may use.

    With None, the default, a call on PyTorch's tensors follows PyTorch, and others use all cores.
    """
    global _threads
    if threads is not None and not 1 <= operator.index(threads) <= 4096:
        raise ValueError(f"threads is {threads}; must be None or in [1, 4096]")
    _threads = int(threads or 0)


def threads_set() -> int:
    return _threads


def synchronize(like: Array) -> None:
    """Waits for the current stream of a CUDA array's device.

    A GPU finds a bad batch index only as it runs, and writes NaN for that row. This raises the
    ValueError of the first such call that this thread made on that stream, unless a later call has
    raised it. It does nothing for a host array.
    """
    library = library_of(like)
    if library.is_on_cuda(like):
        with library.on_device_of(like):
            device = like.__dlpack_device__()[1]
            _core.synchronize(device, library.stream(like), _threads or library.threads())
        plugin = sys.modules.get("roikit._torch.plugin")  # which has contexts of its own
        if plugin and isinstance(library, Torch) and (why := plugin.synchronize(device)):
            raise ValueError(why.decode())


def run_like(like: Array, entry: Callable[..., list[Array]], *arguments: Any) -> list[Array]:
    """Calls `_core.call` or `_core.reorder` for outputs of the kind and device of `like`."""
    library = library_of(like)
    threads = _threads or library.threads()
    if not library.is_on_cuda(like):
        return library.give(like, entry(like, library.core, threads, None, *arguments))
    with library.on_device_of(like):
        stream = library.stream(like)
        return library.give(like, entry(like, library.core, threads, stream, *arguments))


def call(
    like: Array,
    target: _core.Node | _core.Primitive | _core.CompiledGraph,
    inputs: tuple[Array, ...],
    options: _core.Options,
    *,
    out: list[Array] | None = None,
    only_results: bool = False,
) -> list[Array]:
    """Runs `target`, into `out` or new arrays.

    `only_results` gives just the engine's outputs, cut to their counts.
    """
    return run_like(like, _core.call, target, inputs, options, out, only_results)


def checked_out(out: Array | Sequence[Array]) -> list[Array]:
    """The arrays of `out`, once it is sure that what is written to them stays there."""
    arrays = list(out) if isinstance(out, list | tuple) else [out]
    for y in arrays:
        library = library_of(y)
        if not library.is_writable(y):
            raise ValueError(
                "an entry of out is read-only, cannot say through DLPack that it is not, or is a"
                " list or a negated or byte-swapped view; must be plain, writable memory"
            )
        library.refuse_untracked(y, "an entry of out", True)
        library.mark_changed(y)
    return arrays
