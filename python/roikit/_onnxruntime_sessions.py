"""Sessions of ONNX Runtime that have roikit's library, for models that are converted already."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import onnxruntime

from . import _native

# An older one rounds an f16 model in more places as soon as a session has any custom library.
if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
    raise ImportError(f"ONNX Runtime is {onnxruntime.__version__}; roikit needs 1.23 or later")

WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"
STOCK_INIT = onnxruntime.InferenceSession.__init__
"""As it is before `roikit.onnxruntime.enable()`."""

_FATAL = 4
_registered: weakref.WeakSet[Any] = weakref.WeakSet()


def set_entry(options: Any, key: str, value: str) -> None:
    """Setting a key again would log a warning."""
    try:
        if options.get_session_config_entry(key) == value:
            return
    except RuntimeError:
        pass
    options.add_session_config_entry(key, value)


def register(options: Any) -> None:
    if options not in _registered:
        if options.intra_op_num_threads > 0:
            set_entry(options, "roikit.threads", str(options.intra_op_num_threads))
        options.register_custom_ops_library(_native.ONNXRUNTIME_LIBRARY)
        _registered.add(options)


def as_it_is(model: Any, options: Any, providers: Any = None, **more: Any) -> Any:
    """A session that converts nothing, whether or not roikit is enabled."""
    register(options)
    session = object.__new__(onnxruntime.InferenceSession)
    STOCK_INIT(session, model, options, providers or ["CPUExecutionProvider"], **more)
    return session


def opener(weights_folder: str | None) -> Callable[[Any], Any]:
    """Opens an `onnx.ModelProto` for a trial, whose failures are expected and so not logged."""

    def open_quietly(model: Any) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL
        if weights_folder is not None:
            set_entry(options, WEIGHTS_FOLDER, weights_folder)
        return as_it_is(model.SerializeToString(), options)

    return open_quietly
