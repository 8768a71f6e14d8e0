"""The array libraries: how each exports, copies and allocates its arrays."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core

Array = Any
"""A NumPy array, or any tensor that supports DLPack."""

_NAMES = {
    "f32": "float32",
    "bf16": "bfloat16",
    "f16": "float16",
    "f64": "float64",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "bool": "bool",
}
"""roikit's element types, and what the array libraries call them."""
_BF16_BITS = np.dtype([("bfloat16", np.uint16)])
"""Stands for bf16 in NumPy, where ml_dtypes is not at hand."""
_WHOLE_RANGES = {
    "i32": (-(2.0**31), 2.0**31),
    "i64": (-(2.0**63), 2.0**63),
    "u8": (0, 256),
    "bool": (0, 2),
}
_CUDA = (2, 13)
"""DLPack's device types for a GPU's own memory, and for managed memory."""
_LARGE, _CACHE_LINE = 1 << 16, 64


def _aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """NumPy's own arrays start anywhere, so that vectors straddle cache lines."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


class Library:
    """NumPy, and the base of the others."""

    xp: Any = np
    channels_last = True
    """Whether it can hold an output with such strides."""

    def __init__(self) -> None:
        self._types = {own: np.dtype(name) for own, name in _NAMES.items() if own != "bf16"}
        self._usable = frozenset(self._types.values())

    @functools.cached_property
    def core(self) -> _core.Library:
        return _core.Library(self, library_of, isinstance(self, Literal))

    def native(self, x: Array) -> Array:
        """The array as one that `xp` can slice and join."""
        return self.xp.asarray(x)

    def export(self, x: Array) -> object:
        """What `_core` imports. Only a type that DLPack cannot name is converted first."""
        dtype = x.dtype
        if dtype in self._usable:
            return x
        if dtype == _BF16_BITS or dtype.name == "bfloat16":
            return _core.Bf16Bits(x.view(np.uint16))
        if dtype.kind not in "fiu":
            raise TypeError(f"an array has type {dtype}; must hold real numbers or integers")
        return x.astype(np.float64 if dtype.itemsize > 8 else dtype.newbyteorder("="), copy=False)

    def converted(self, x: Array, name: str, type: str | None, to_host: bool) -> Array:
        """A planar copy, maybe in another type, which must hold its numbers if it is an integer."""
        x = self.native(x)
        if type is not None:
            if not type.startswith(("f", "bf")):
                self.check_whole(x, name, type)
            x = self.cast(x, _NAMES[type])
        return self.dense(x, to_host)

    def check_whole(self, x: Array, name: str, type: str) -> None:
        x = self.native(x)
        given = self.type_name(x)
        if type == "i64" and "int" in given and "uint64" not in given:
            return
        least, end = _WHOLE_RANGES[type]
        wide = self.cast(x, "float64")
        bad = ~((wide == self.xp.floor(wide)) & (wide >= least) & (wide < end))
        if bad.any():
            value = float(wide[bad].reshape(-1)[0])
            raise ValueError(
                f"{name} holds {value}; must hold whole numbers that fit {_NAMES[type]}"
            )

    def carrier_of(self, x: Array) -> Any:
        """For integers of a width that roikit lacks, a type of its own that holds the same bits."""
        name = self.type_name(x)
        if x.dtype in self._usable or "int" not in name or "qint" in name or "quint" in name:
            return None
        return self._types[{1: "u8", 2: "f16", 4: "i32", 8: "i64"}[x.dtype.itemsize]]

    def to_numpy(self, x: Array) -> Array:
        """It waits for a GPU."""
        return np.asarray(self.dense(x, True))

    def first_rows(self, x: Array, rows: int) -> Array:
        """A copy, so that they do not keep the whole capacity alive."""
        return self.dense(x[:rows], False)

    def to_device_of(self, like: Array, x: Array) -> Array:
        return self.xp.asarray(x)

    def is_on_cuda(self, x: Array) -> bool:
        return False

    def type_name(self, x: Array) -> str:
        """In the library's own words."""
        dtype = self.native(x).dtype
        return "bfloat16" if dtype == _BF16_BITS else str(getattr(dtype, "name", dtype))

    def is_writable(self, x: Array) -> bool:
        """Whether nothing that the core cannot see stands against writing to `x`."""
        return bool(x.dtype.isnative and x.dtype.itemsize <= 8)  # others are exported as copies

    def precision_of(self, x: Array) -> str:
        """That of an array of reals, and otherwise f32."""
        given = self.type_name(x).removeprefix("torch.")
        return next((own for own in ("bf16", "f16", "f64") if _NAMES[own] == given), "f32")

    def cast(self, x: Array, name: str) -> Array:
        if x.dtype == _BF16_BITS:
            x = (x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return x.astype(name, copy=False)

    def dense(self, x: Array, to_host: bool) -> Array:
        """A planar copy."""
        return np.array(x, order="C")

    def empty(
        self, like: Array, shape: tuple[int, ...], type: str, last: bool, host: bool
    ) -> Array:
        dtype = self._types[type] if type != "bf16" else self._bf16(like)
        xp = np if host else self.xp
        empty = _aligned_empty if xp is np and math.prod(shape) >= _LARGE else xp.empty
        if last:
            return empty((shape[0], *shape[2:], shape[1]), dtype).transpose(0, 3, 1, 2)
        return empty(shape, dtype)

    def untouched_zeros(self, shape: tuple[int, ...], type: str) -> Array | None:
        """On the host. The system gives each page only when it is first used."""
        return None if type == "bf16" else np.zeros(shape, _NAMES[type])

    def _bf16(self, like: Array) -> Any:
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError("the output is bf16; NumPy needs ml_dtypes for that") from None
        return ml_dtypes.bfloat16

    def threads(self) -> int:
        """The library's own setting, or 0."""
        return 0

    def needs_gradient(self, x: Array) -> bool:
        """Whether the library is differentiating by `x`, backwards or forwards."""
        return False

    def refuse_untracked(self, x: Array, name: str, has_real_outputs: bool) -> None:
        """Raises if the library is following what happens to `x`, which it cannot do in roikit."""

    def mark_changed(self, x: Array) -> None:
        """Tells the library that `x` is written to in place."""

    def on_device_of(self, x: Array) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def stream(self, x: Array) -> int:
        return 0

    def give(self, like: Array, outputs: list[Array]) -> list[Array]:
        """Turns what `empty` made into arrays of the caller's kind."""
        return outputs


class Literal(Library):
    """Python's numbers and lists, and NumPy's scalars."""

    def export(self, x: Array) -> object:
        return super().export(np.asarray(x))

    def is_writable(self, x: Array) -> bool:
        return False


class Torch(Library):
    def __init__(self) -> None:
        import torch

        self.xp = torch
        self._types = {own: getattr(torch, name) for own, name in _NAMES.items()}
        self._usable = frozenset(self._types.values())
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._dual = torch.autograd.forward_ad
        self._cpu = torch.device("cpu")
        self.threads = torch.get_num_threads  # type: ignore[method-assign]

    def native(self, x: Array) -> Array:
        return x.detach()

    def export(self, x: Array) -> object:
        if x.dtype not in self._usable:
            if x.is_quantized:
                raise TypeError(f"a tensor has type {x.dtype}; must be dequantised first")
            if x.dtype.is_floating_point:
                x = x.detach().float()  # f32 holds every value of the 8-bit floats
        try:
            # The core refuses a null pointer, but cannot know one that a view's offset has moved.
            offset = x.storage_offset()
            if offset and x.data_ptr() == offset * x.element_size() and x.numel():
                raise BufferError("it has no memory")
            return self._to_dlpack(x.resolve_neg() if x.is_neg() else x)
        except (RuntimeError, BufferError, ValueError) as error:
            raise TypeError(f"a tensor cannot be exported through DLPack: {error}") from None

    def is_on_cuda(self, x: Array) -> bool:
        return x.is_cuda  # type: ignore[no-any-return]

    def to_device_of(self, like: Array, x: Array) -> Array:
        return self.xp.asarray(x, device=like.device)

    def type_name(self, x: Array) -> str:
        return str(x.dtype)

    def is_writable(self, x: Array) -> bool:
        return not x.is_neg() and (x.dtype in self._usable or not x.dtype.is_floating_point)

    def cast(self, x: Array, name: str) -> Array:
        return x.to(getattr(self.xp, name))

    def dense(self, x: Array, to_host: bool) -> Array:
        device = "cpu" if to_host else x.device
        return x.detach().to(device, copy=True, memory_format=self.xp.contiguous_format)

    def empty(
        self, like: Array, shape: tuple[int, ...], type: str, last: bool, host: bool
    ) -> Array:
        torch, dtype = self.xp, self._types[type]
        device = self._cpu if host or like.is_cpu else like.device
        if last:
            return torch.empty(shape, dtype=dtype, device=device, memory_format=torch.channels_last)
        # It parses sizes faster than a tuple of them.
        return torch.empty(*(shape or [()]), dtype=dtype, device=device)

    def untouched_zeros(self, shape: tuple[int, ...], type: str) -> Array | None:
        # PyTorch's own zeros are all written.
        zeros = super().untouched_zeros(shape, type) if math.prod(shape) >= _LARGE else None
        return None if zeros is None else self.xp.from_numpy(zeros)

    def needs_gradient(self, x: Array) -> bool:
        return (x.requires_grad and self.xp.is_grad_enabled()) or self.has_tangent(x)

    def has_tangent(self, x: Array) -> bool:
        return self._dual._current_level >= 0 and self._dual.unpack_dual(x).tangent is not None

    def refuse_untracked(self, x: Array, name: str, has_real_outputs: bool) -> None:
        if has_real_outputs and self.needs_gradient(x):
            raise ValueError(
                f"{name} requires a gradient, which roikit gives only to the tensor maps of"
                " roi_align and its siblings; detach it"
            )
        if self.is_recording():
            raise ValueError(
                f"{name} is being traced, and this result would be recorded as a constant; only"
                " the functions that have an operator in torch.ops.roikit can be traced"
            )

    def mark_changed(self, x: Array) -> None:
        self.xp.autograd.graph.increment_version(x)

    def is_recording(self) -> bool:
        # make_fx and torch.export record through a mode, of which there mostly is none.
        core = self.xp._C
        has_mode = core._len_torch_dispatch_stack() or core._len_torch_function_stack()
        return bool(core._is_tracing() or (has_mode and self._has_recording_mode()))

    def _has_recording_mode(self) -> bool:
        # Importing it would take seconds, and nothing has recorded if it is not loaded.
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        if proxies is not None and proxies.get_proxy_mode() is not None:
            return True
        return self.xp._guards.active_fake_mode() is not None

    def on_device_of(self, x: Array) -> contextlib.AbstractContextManager[Any]:
        if x.get_device() == self.xp._C._cuda_getDevice():
            return contextlib.nullcontext()
        return self.xp.cuda.device(x.device)  # type: ignore[no-any-return]

    def stream(self, x: Array) -> int:
        return int(self.xp._C._cuda_getCurrentRawStream(x.get_device()))


class CuPy(Library):
    def __init__(self) -> None:
        super().__init__()
        self.xp = sys.modules["cupy"]

    def export(self, x: Array) -> object:
        usable = super().export(x)
        # The work goes on the array's own stream, so there is nothing to wait for.
        if isinstance(usable, _core.Bf16Bits):
            return _core.Bf16Bits(x.view(np.uint16).__dlpack__(stream=-1))
        return usable.__dlpack__(stream=-1)  # type: ignore[attr-defined]

    def is_on_cuda(self, x: Array) -> bool:
        return True

    def dense(self, x: Array, to_host: bool) -> Array:
        return x.get(order="C") if to_host else x.copy(order="C")

    def on_device_of(self, x: Array) -> contextlib.AbstractContextManager[Any]:
        return x.device  # type: ignore[no-any-return]

    def stream(self, x: Array) -> int:
        return int(self.xp.cuda.get_current_stream().ptr)


def _namespace(x: Array) -> Any:
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__()
    return sys.modules.get(type(x).__module__.partition(".")[0])


class _Foreign(Library):
    """A library that is known only by what its arrays say through DLPack."""

    channels_last = False

    def is_writable(self, x: Array) -> bool:
        return _core.is_writable(x)

    def carrier_of(self, x: Array) -> Any:
        return None


class OtherOnHost(_Foreign):
    """Any other DLPack producer in the host's memory, seen through NumPy."""

    def native(self, x: Array) -> Array:
        if isinstance(x, np.ndarray):
            return x
        bits = _core.holds_bf16(x)
        view = np.from_dlpack(_core.reexport(x, bits))
        return view.view(_BF16_BITS) if bits else view

    def export(self, x: Array) -> object:
        return super().export(self.native(x))

    def dense(self, x: Array, to_host: bool) -> Array:
        return super().dense(self.native(x), to_host)

    def _bf16(self, like: Array) -> Any:
        return _BF16_BITS

    def give(self, like: Array, outputs: list[Array]) -> list[Array]:
        take = getattr(_namespace(like), "from_dlpack", lambda y: y)
        return [
            take(_core.reexport(y.view(np.uint16), True) if y.dtype == _BF16_BITS else y)
            for y in outputs
        ]


class OtherOnCuda(_Foreign):
    """Any other CUDA array with an array API namespace. It has no current stream, so calls wait."""

    def __init__(self, example: Array) -> None:
        self.xp = _namespace(example)
        if not hasattr(self.xp, "empty"):
            raise TypeError(
                f"a CUDA array is a {type(example).__name__}; its library must have the array API's"
                " `empty`, to allocate the outputs"
            )

    def export(self, x: Array) -> object:
        return x.__dlpack__(stream=1)

    def is_on_cuda(self, x: Array) -> bool:
        return True

    def to_device_of(self, like: Array, x: Array) -> Array:
        return self.xp.asarray(x, device=like.device)

    def cast(self, x: Array, name: str) -> Array:
        return self.xp.asarray(x, dtype=getattr(self.xp, name))

    def dense(self, x: Array, to_host: bool) -> Array:
        if to_host:
            return np.array(x, order="C")
        return self.xp.reshape(self.xp.reshape(x, (-1,), copy=True), x.shape)

    def empty(
        self, like: Array, shape: tuple[int, ...], type: str, last: bool, host: bool
    ) -> Array:
        if host:
            return _numpy.empty(like, shape, type, last, host)
        y = self.xp.empty(shape, dtype=getattr(self.xp, _NAMES[type]), device=like.device)
        if last or y.dtype != getattr(self.xp, _NAMES[type]):
            wanted = "channels-last" if last else _NAMES[type]
            raise TypeError(f"an output is {wanted}; {self.xp.__name__} must be able to hold that")
        return y

    def give(self, like: Array, outputs: list[Array]) -> list[Array]:
        _core.synchronize(like.__dlpack_device__()[1], 0, 0)
        return outputs


_numpy, _literal, _other = Library(), Literal(), OtherOnHost()
_known: dict[type, Library] = {np.ndarray: _numpy}


def library_of(x: Array) -> Library:
    return _known.get(type(x)) or _find(x)


def is_followed_by_torch(tensors: Sequence[Array], has_real_outputs: bool = True) -> bool:
    """Whether PyTorch is recording, or differentiating by one of them. Dynamo traces it."""
    torch = sys.modules.get("torch")
    if torch is None or not tensors or not isinstance(tensors[0], torch.Tensor):
        return False
    if torch.compiler.is_compiling():
        return True
    library: Any = library_of(tensors[0])
    return library.is_recording() or (
        has_real_outputs
        and any(isinstance(x, torch.Tensor) and library.needs_gradient(x) for x in tensors)
    )


def _find(x: Array) -> Library:
    def is_a(module: str, name: str) -> bool:
        return isinstance(x, getattr(sys.modules.get(module), name, ()))

    if isinstance(x, np.ndarray):
        found = _numpy
    elif isinstance(x, int | float | list | tuple | np.generic):
        found = _literal
    elif is_a("torch", "Tensor"):
        found = Torch()
    elif is_a("cupy", "ndarray"):
        found = CuPy()
    elif hasattr(x, "__dlpack__"):
        on_cuda = hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] in _CUDA
        return OtherOnCuda(x) if on_cuda else _other
    elif is_a("numpy.lib.npyio", "NpzFile"):
        raise TypeError(f"an input is an .npz archive of {x.files}; unpack it, and give one array")
    else:
        raise TypeError(f"an input is a {type(x).__name__}; must be an array that supports DLPack")
    _known[type(x)] = found
    return found
