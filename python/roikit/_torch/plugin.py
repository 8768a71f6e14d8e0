"""Loads the native part, plugins/torch."""

from __future__ import annotations

import ctypes
from typing import Any

import torch  # noqa: F401  (the plugin looks PyTorch's functions up in its loaded libraries)

from .. import _native

_library = ctypes.CDLL(str(_native.FOLDER / "lib" / "libroikit_torch.so"))
_TEXT, _FLAG = ctypes.c_char_p, ctypes.c_bool


def _entry(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((f"roikit_torch_{name}", _library))


# These three return None, or why they failed.
add_own = _entry("add_own", _TEXT, _TEXT, _TEXT)
add_drop_in = _entry("add_drop_in", _TEXT, _TEXT, _TEXT, _TEXT)
synchronize = _entry("synchronize", _TEXT, ctypes.c_int)

switch = _entry("switch", None, _FLAG)
step_aside = _entry("step_aside", None)
served = _entry("served", ctypes.c_uint64, _TEXT, _FLAG)
why_declined = _entry("why_declined", _TEXT)
note_error = _entry("note_error", None, _TEXT)
_last_refusal = _entry("last_refusal", _TEXT)


def typed(error: RuntimeError) -> Exception:
    """What a kernel raised, as a ValueError if it refused its input."""
    refusal = _last_refusal().decode(errors="replace")
    return ValueError(refusal) if refusal and str(error).startswith(refusal) else error
