"""Runs a model's RoiAlign, MaxRoiPool and NonMaxSuppression with roikit, inside ONNX Runtime.

>>> session = roikit.onnxruntime.InferenceSession("model.onnx")
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence
from typing import Any

from . import _native, _onnx
from ._onnx import Model, onnx
from ._report import Report

__all__ = ["InferenceSession", "Report", "calls", "convert", "library_path"]

_DOMAIN = "roikit"
_SERVED = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
_registered: weakref.WeakSet[Any] = weakref.WeakSet()


def library_path() -> str:
    """The custom-operator library that a converted model needs."""
    return str(_native.FOLDER / "lib" / "libroikit_onnxruntime.so")


def calls() -> int:
    """How many calls roikit has served for ONNX Runtime in this process."""
    return _native.count_of(library_path(), "roikit_onnxruntime_calls")


def _why_left(found: _onnx.Found) -> str | None:
    types = [_onnx.element_type(found.values.get(name)) for name in found.proto.input[:2]]
    known = next((kind for kind in types if kind), None)
    if known is not None and known not in _SERVED:
        return f"its type is {onnx.TensorProto.DataType.Name(known)}"
    if known is None and onnx.TensorProto.DOUBLE in map(_onnx.element_type, found.values.values()):
        return "its type is unknown, and may be DOUBLE"
    try:
        found.node()
    except (ValueError, TypeError) as error:
        return str(error)
    return None


def _convert(model: Any) -> Report:
    report = Report([], [])
    for found in _onnx.find(model):
        node = found.proto
        if (why := _why_left(found)) is not None:
            report.left.append((node.op_type, found.name, why))
            continue
        node.domain = _DOMAIN
        for name in found.attributes.keys() - {attribute.name for attribute in node.attribute}:
            node.attribute.append(onnx.helper.make_attribute(name, found.attributes[name]))
        report.replaced.append((node.op_type, found.name))
    if report.replaced and all(opset.domain != _DOMAIN for opset in model.opset_import):
        model.opset_import.append(onnx.helper.make_opsetid(_DOMAIN, 1))
    return report


def convert(model: Model) -> tuple[Any, Report]:
    """Returns a copy of the model whose nodes, in subgraphs too, are roikit's, and a report.

    `model` is a path, bytes or an `onnx.ModelProto`. A session for the copy must register
    `library_path()`.
    """
    converted = _onnx.load(model, with_data=True)
    return converted, _convert(converted)


def InferenceSession(
    model: Model, sess_options: Any = None, providers: Sequence[Any] | None = None, **more: Any
) -> Any:
    """An `onnxruntime.InferenceSession` for the converted model. `roikit_report` is the report.

    roikit's nodes run on the CPU, on the session's own threads. `sess_options` gets the library
    registered in it.
    """
    import onnxruntime

    converted = _onnx.load(model, with_data=False)
    report = _convert(converted)
    options = sess_options or onnxruntime.SessionOptions()
    if isinstance(model, str | os.PathLike):
        folder = os.path.dirname(os.path.abspath(model))
        _set(options, "session.model_external_initializers_file_folder_path", folder)
    if options not in _registered:
        if options.intra_op_num_threads > 0:
            _set(options, "roikit.threads", str(options.intra_op_num_threads))
        options.register_custom_ops_library(library_path())
        _registered.add(options)
    session = onnxruntime.InferenceSession(
        converted.SerializeToString(), options, providers or ["CPUExecutionProvider"], **more
    )
    session.roikit_report = report
    return session


def _set(options: Any, key: str, value: str) -> None:
    """Setting a key again would log a warning."""
    try:
        if options.get_session_config_entry(key) == value:
            return
    except RuntimeError:
        pass
    options.add_session_config_entry(key, value)
