"""Takes a call from the caller's arrays to its outputs."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from typing import Any

from . import _core
from ._arrays import I32, Array, Library, library_of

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

    A GPU finds a bad batch index only as it runs, and writes zeros for that row. This raises the
    ValueError of the first such call since the last time. It does nothing for a host array.
    """
    library = library_of(like)
    kind, device = like.__dlpack_device__()
    if kind in (2, 13):
        with library.on_device_of(like):
            _core.synchronize(device, library.stream(like))


def bind(target: Any, inputs: Sequence[Array], options: _core.Options) -> _core.Call:
    """Checks shapes and types, and copies the inputs that cannot be used as they lie."""
    call: _core.Call = target.bind([library_of(x).export(x) for x in inputs], options)
    for index, to_host, layout, channels in call.misfits():
        x = inputs[index]
        if layout == "ncsp" and not channels:
            x = library_of(x).dense(x, to_host)
        else:
            x = library_of(x).dense(x, True) if to_host else library_of(x).native(x)
            x = reordered(x, layout, None, channels or None)
        call.replace(index, library_of(x).export(x))
    return call


def reordered(x: Array, layout: str, precision: str | None, channels: int | None) -> Array:
    library = library_of(x)
    primitive = _core.make_reorder(library.export(x), layout, precision, channels)
    call = primitive.bind([library.export(x)], AS_GIVEN)
    if call.misfits():  # it has gaps
        dense = library.dense(x, False)
        call.replace(0, library_of(dense).export(dense))
    return finish(call, library, x)[0]


def finish(
    call: _core.Call,
    library: Library,
    like: Array,
    out: Sequence[Array] | None = None,
    fills: bool = True,
) -> list[Array]:
    """Runs a bound call, into `out` or into new arrays that lie where `like` does."""
    if out is None:
        outputs = [library.empty(like, *form) for form in call.outputs()]
    else:
        outputs = [_writable(y) for y in out]
    exported = [library_of(y).export(y) for y in outputs]
    if not call.on_cuda:
        call.run(exported, _threads or library.threads(), 0, None, fills)
        return outputs
    with library.on_device_of(like):
        # The library's allocator orders memory by stream, and knows of graph captures.
        stream = library.stream(like)
        size = call.scratch_bytes(stream)
        scratch = library.empty(like, (-(-size // 4),), I32, False, False) if size else None
        lent = None if scratch is None else library.export(scratch)
        call.run(exported, _threads or library.threads(), stream, lent, fills)
    return outputs


def _writable(y: Array) -> Array:
    # Any other type would be converted, and the result written to the copy.
    library = library_of(y)
    name = library.type_name(y)
    usable = any(word in name for word in ("float32", "float16", "int32", "int64"))
    if not usable or "uint" in name:
        raise TypeError(f"an entry of out has type {name}; must be f32, bf16, f16, i32 or i64")
    if not library.is_writable(y):
        raise ValueError(
            "an entry of out is read-only, cannot say through DLPack that it is not, or is a list"
            " or a negated or byte-swapped view; must be plain, writable memory"
        )
    library.refuse_untracked(y, "an entry of out", True)
    return y
