"""The array libraries: how each exports, copies and allocates its arrays."""

from __future__ import annotations

import contextlib
import math
import sys
from typing import Any

import numpy as np

from . import _core

Array = Any
"""A NumPy array, or any tensor that supports DLPack."""

TYPES = ("f32", "bf16", "f16", "i32", "i64")
F32, BF16, F16, I32, I64 = range(5)
_NAMES = ("float32", "bfloat16", "float16", "int32", "int64")
_BF16_BITS = np.dtype([("bfloat16", np.uint16)])
"""Stands for bf16 in NumPy, where ml_dtypes is not at hand."""
_CUDA = (2, 13)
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
        self._types = [_BF16_BITS if name == "bfloat16" else np.dtype(name) for name in _NAMES]
        self._usable = frozenset(self._types) - {_BF16_BITS}
        self.core = _core.Library(self.export, self.empty, None)

    def native(self, x: Array) -> Array:
        """The array as one that `xp` can slice and join."""
        return self.xp.asarray(x)

    def export(self, x: Array) -> object:
        """What `_core` imports. f64 and narrow integers are converted first."""
        if x.dtype in self._usable:
            return x
        if x.dtype == _BF16_BITS or x.dtype.name == "bfloat16":
            return (x.view(np.uint16),)
        return x.astype(self._usable_type(x.dtype))

    @staticmethod
    def _usable_type(dtype: np.dtype[Any]) -> type:
        if dtype.kind == "f":
            return np.float16 if dtype.itemsize == 2 else np.float32
        if dtype.kind in "iu":
            return np.int64
        raise TypeError(f"an array has type {dtype}; must hold real numbers or integers")

    def type_name(self, x: Array) -> str:
        """In the library's own words."""
        dtype = self.native(x).dtype
        return "bfloat16" if dtype == _BF16_BITS else str(getattr(dtype, "name", dtype))

    def is_writable(self, x: Array) -> bool:
        """Whether nothing that the core cannot see stands against writing to `x`."""
        return bool(x.dtype.isnative)

    def is_f64(self, x: Array) -> bool:
        return bool(x.itemsize == 8 and x.dtype.kind == "f")

    def is_plain(self, x: Array) -> bool:
        """Whether outputs like `x` are on the host, and need no step after `empty`."""
        return x.dtype in self._usable

    def type_of(self, x: Array) -> str:
        name = str(x.dtype)
        return "bf16" if "bfloat16" in name else "f16" if "float16" in name else "f32"

    def cast(self, x: Array, name: str) -> Array:
        if x.dtype == _BF16_BITS:
            x = (x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return x.astype(name, copy=False)

    def dense(self, x: Array, to_host: bool) -> Array:
        """A planar copy."""
        return np.array(x, order="C")

    def empty(
        self, like: Array, shape: tuple[int, ...], type: int, last: bool, host: bool
    ) -> Array:
        dtype = self._types[type] if type != BF16 else self._bf16(like)
        xp = np if host else self.xp
        empty = _aligned_empty if xp is np and math.prod(shape) >= _LARGE else xp.empty
        if last:
            return empty((shape[0], *shape[2:], shape[1]), dtype).transpose(0, 3, 1, 2)
        return empty(shape, dtype)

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

    def is_f64(self, x: Array) -> bool:
        return False

    def is_plain(self, x: Array) -> bool:
        return True


class Torch(Library):
    def __init__(self) -> None:
        import torch

        self.xp = torch
        self._types = [getattr(torch, name) for name in _NAMES]
        self._usable = frozenset(self._types)
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._dual = torch.autograd.forward_ad
        self._cpu = torch.device("cpu")
        self.core = _core.Library(self.export, self.empty, torch._C._from_dlpack)
        self.threads = torch.get_num_threads  # type: ignore[method-assign]

    def native(self, x: Array) -> Array:
        return x.detach()

    def export(self, x: Array) -> object:
        if x.dtype not in self._usable:
            if x.dtype.is_complex or x.dtype == self.xp.bool or x.is_quantized:
                raise TypeError(f"a tensor has type {x.dtype}; must hold real numbers or integers")
            x = x.detach().to(self._types[F32 if x.dtype.is_floating_point else I64])
        try:
            # The core refuses a null pointer, but cannot know one that a view's offset has moved.
            offset = x.storage_offset()
            if offset and x.data_ptr() == offset * x.element_size() and x.numel():
                raise BufferError("it has no memory")
            return self._to_dlpack(x.resolve_neg() if x.is_neg() else x)
        except (RuntimeError, BufferError, ValueError) as error:
            raise TypeError(f"a tensor cannot be exported through DLPack: {error}") from None

    def is_f64(self, x: Array) -> bool:
        return x.dtype is self.xp.float64

    def is_plain(self, x: Array) -> bool:
        return x.is_cpu and x.dtype in self._usable

    def type_name(self, x: Array) -> str:
        return str(x.dtype)

    def is_writable(self, x: Array) -> bool:
        return not x.is_neg()

    def cast(self, x: Array, name: str) -> Array:
        return x.to(getattr(self.xp, name))

    def dense(self, x: Array, to_host: bool) -> Array:
        device = "cpu" if to_host else x.device
        return x.detach().to(device, copy=True, memory_format=self.xp.contiguous_format)

    def empty(
        self, like: Array, shape: tuple[int, ...], type: int, last: bool, host: bool
    ) -> Array:
        torch, dtype = self.xp, self._types[type]
        device = self._cpu if host or like.is_cpu else like.device
        if last:
            return torch.empty(shape, dtype=dtype, device=device, memory_format=torch.channels_last)
        # It parses sizes faster than a tuple of them.
        return torch.empty(*(shape or [()]), dtype=dtype, device=device)

    def needs_gradient(self, x: Array) -> bool:
        return (x.requires_grad and self.xp.is_grad_enabled()) or (
            self._dual._current_level >= 0 and self._dual.unpack_dual(x).tangent is not None
        )

    def refuse_untracked(self, x: Array, name: str, has_real_outputs: bool) -> None:
        torch = self.xp
        if has_real_outputs and self.needs_gradient(x):
            raise ValueError(
                f"{name} requires a gradient, which roikit's functions do not give; detach it, or"
                " call torchvision's function under roikit.torch.enable()"
            )
        # make_fx and torch.export record through a mode, of which there mostly is none.
        has_mode = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
        if torch._C._is_tracing() or (has_mode and self._is_recording()):
            raise ValueError(
                f"{name} is being traced, and roikit's result would be recorded as a constant;"
                " call torchvision's function under roikit.torch.enable()"
            )

    def _is_recording(self) -> bool:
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


class _Indirect(Library):
    def is_plain(self, x: Array) -> bool:
        return False


class CuPy(_Indirect):
    def __init__(self) -> None:
        super().__init__()
        self.xp = sys.modules["cupy"]

    def export(self, x: Array) -> object:
        usable = super().export(x)
        # The work goes on the array's own stream, so there is nothing to wait for.
        if isinstance(usable, tuple):
            return (usable[0].__dlpack__(stream=-1),)
        return usable.__dlpack__(stream=-1)  # type: ignore[attr-defined]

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


class _Foreign(_Indirect):
    """A library that is known only by what its arrays say through DLPack."""

    channels_last = False

    def is_writable(self, x: Array) -> bool:
        return _core.is_writable(x)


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

    def is_f64(self, x: Array) -> bool:
        return super().is_f64(self.native(x))

    def type_of(self, x: Array) -> str:
        return super().type_of(self.native(x))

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
        return (self.cast(x, "float32") if self.is_f64(x) else x).__dlpack__(stream=1)

    def is_f64(self, x: Array) -> bool:
        return bool(x.dtype == self.xp.float64)

    def cast(self, x: Array, name: str) -> Array:
        return self.xp.asarray(x, dtype=getattr(self.xp, name))

    def dense(self, x: Array, to_host: bool) -> Array:
        if to_host:
            return np.array(x, order="C")
        return self.xp.reshape(self.xp.reshape(x, (-1,), copy=True), x.shape)

    def empty(
        self, like: Array, shape: tuple[int, ...], type: int, last: bool, host: bool
    ) -> Array:
        if host:
            return _numpy.empty(like, shape, type, last, host)
        y = self.xp.empty(shape, dtype=getattr(self.xp, _NAMES[type]), device=like.device)
        if last or y.dtype != getattr(self.xp, _NAMES[type]):
            wanted = "channels-last" if last else _NAMES[type]
            raise TypeError(f"an output is {wanted}; {self.xp.__name__} must be able to hold that")
        return y

    def give(self, like: Array, outputs: list[Array]) -> list[Array]:
        _core.synchronize(like.__dlpack_device__()[1], 0)
        return outputs


_numpy, _literal, _other = Library(), Literal(), OtherOnHost()
_known: dict[type, Library] = {np.ndarray: _numpy}


def library_of(x: Array) -> Library:
    return _known.get(type(x)) or _find(x)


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
