"""Runs a detector's pooling, suppression and whole stages with roikit, inside ONNX Runtime.

>>> session = roikit.onnxruntime.InferenceSession("model.onnx")
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _core, _fusions, _native, _onnx, _onnx_weights
from ._onnx import Model, onnx
from ._report import NO_VECTOR_CODE, NOT_REPLACED, Report

__all__ = ["InferenceSession", "Report", "calls", "convert", "disable", "enable", "library_path"]

_DOMAIN = "roikit"
_SERVED = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
_NOT_SERVED = (onnx.TensorProto.DOUBLE, onnx.TensorProto.BFLOAT16)
# A model in ONNX Runtime's own format is a FlatBuffer, which has its mark in these bytes.
_ORT_MARK, _ORT_MARK_PLACE = b"ORTM", slice(4, 8)
_CPU_PROVIDERS = ("CPUExecutionProvider", "AzureExecutionProvider")
"""The second runs no standard operator, and comes first by default."""


def library_path() -> str:
    """The custom-operator library that a converted model needs."""
    return _native.ONNXRUNTIME_LIBRARY


def calls() -> int:
    """How many calls roikit has served for ONNX Runtime in this process."""
    return _native.count_of(library_path(), "roikit_onnxruntime_calls")


def _why_type_is_left(found: _onnx.Found) -> str | None:
    node, name_of = found.proto, onnx.TensorProto.DataType.Name
    if node.op_type == "NonMaxSuppression":  # ONNX has it in f32 alone.
        return None
    types = [_onnx.element_type(found.values.get(name)) for name in (*node.input[:2], *node.output)]
    if known := next(filter(None, types), None):
        return None if known in _SERVED else f"its type is {name_of(known)}"
    in_scope = set(map(_onnx.element_type, found.values.values()))
    for kind in _NOT_SERVED:
        if kind in in_scope:
            return f"its type is unknown, and may be {name_of(kind)}"
    return None


def _why_left(found: _onnx.Found, opset: int) -> str | None:
    node = found.proto
    if not found.has_operator():
        return NOT_REPLACED
    if not onnx.defs.has(node.op_type, opset):
        return f"opset {opset} does not have it"
    declared = onnx.defs.get_schema(node.op_type, opset).attributes
    for attribute in node.attribute:
        if attribute.name not in declared:
            return f"opset {opset} does not have its attribute {attribute.name}"
        # The kernel could not tell an attribute of another type from one that is left out.
        if attribute.type != int(declared[attribute.name].type):
            return f"its attribute {attribute.name} is not of the type that ONNX gives it"
    if (why := _why_type_is_left(found)) is not None:
        return why
    try:
        found.node()
    except (ValueError, TypeError) as error:
        return str(error)
    return None


def _import_domain(holder: Any) -> None:
    if all(opset.domain != _DOMAIN for opset in holder.opset_import):
        holder.opset_import.append(onnx.helper.make_opsetid(_DOMAIN, 1))


def _replace(found: _onnx.Found, model: Any) -> None:
    node, rule = found.proto, _onnx.HALF_PIXEL_RULE
    node.domain = _DOMAIN
    if node.op_type == "RoiAlign" and all(given.name != rule for given in node.attribute):
        node.attribute.append(onnx.helper.make_attribute(rule, found.attributes[rule]))
    for holder in (model, found.function):
        if holder is not None:
            _import_domain(holder)


def convert_in_place(model: Any, weights_folder: str | None = None) -> Report:
    """Changes an `onnx.ModelProto`: its stages, then the nodes that roikit can run at each use."""
    stages, near_matches = _fusions.fuse(model, weights_folder)
    if stages:
        _import_domain(model)
    uses: dict[tuple[Any, ...], list[_onnx.Found]] = {}
    for found in _onnx.find(model):
        uses.setdefault(found.place, []).append(found)
    report, opset = Report([], near_matches), _onnx.opset_of(model)
    for first, *others in uses.values():
        if first.proto.domain != _DOMAIN:
            reasons = (_why_left(use, opset) for use in (first, *others))
            if why := next(filter(None, reasons), None):
                report.left.append((first.proto.op_type, first.name, why))
                continue
            _replace(first, model)
        report.replaced.append((first.proto.op_type, first.name))
    return report


def convert(model: Model) -> tuple[Any, Report]:
    """Returns a copy of the model whose nodes, in subgraphs too, are roikit's, and a report.

    `model` is a path, bytes or an `onnx.ModelProto`. The copy of a file holds all its weights. A
    session for the copy must register `library_path()`.
    """
    converted = _onnx.load(model)
    if isinstance(model, str | os.PathLike):
        _onnx_weights.read(_onnx_weights.external(converted, Path(model)))
    return converted, convert_in_place(converted)


def _is_in_ort_format(model: Model) -> bool:
    if isinstance(model, str | os.PathLike):
        with open(model, "rb") as file:
            model = file.read(_ORT_MARK_PLACE.stop)
    return isinstance(model, bytes) and model[_ORT_MARK_PLACE] == _ORT_MARK


def _for_session(model: Model, options: Any) -> tuple[Any, Report]:
    """What to give ONNX Runtime, which reads the weights that lie in other files itself."""
    if _is_in_ort_format(model):
        return model, Report([], [("all", "nodes", "the model is in the ORT format, not ONNX")])
    if not _core.has_vector_code():
        given = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return given, Report([], [("all", "nodes", NO_VECTOR_CODE)])
    converted = _onnx.load(model)
    folder = None
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    if path and (outside := _onnx_weights.external(converted, path)):
        folder = _onnx_weights.rebase(outside)
    report = convert_in_place(converted, folder)
    if path and not report.replaced:
        return model, report
    if folder is not None:
        sessions = _sessions()
        sessions.set_entry(options, sessions.WEIGHTS_FOLDER, folder)
    return converted.SerializeToString(), report


def _sessions() -> Any:
    """A model can be converted without ONNX Runtime, though its stages then stay."""
    from . import _onnxruntime_sessions

    return _onnxruntime_sessions


def InferenceSession(
    model: Model, sess_options: Any = None, providers: Sequence[Any] | None = None, **more: Any
) -> Any:
    """An `onnxruntime.InferenceSession` for the converted model. `roikit_report` is the report.

    roikit's nodes run on the CPU, on the session's own threads. `sess_options` gets the library
    registered in it.
    """
    options = sess_options or _sessions().onnxruntime.SessionOptions()
    converted, report = _for_session(model, options)
    session = _sessions().as_it_is(converted, options, providers, **more)
    session.roikit_report = report
    return session


def _start_session(
    self: Any,
    path_or_bytes: Any,
    sess_options: Any = None,
    providers: Sequence[Any] | None = None,
    *rest: Any,
    **more: Any,
) -> None:
    """While roikit is enabled, this is `onnxruntime.InferenceSession.__init__`."""
    sessions, model = _sessions(), path_or_bytes
    options = sess_options or sessions.onnxruntime.SessionOptions()
    names = [one if isinstance(one, str) else one[0] for one in providers or ()]
    try:
        if other := next((name for name in names if name not in _CPU_PROVIDERS), None):
            raise ValueError(f"the session has {other}, and roikit's nodes run on the CPU")
        if not isinstance(model, str | os.PathLike | bytes):
            raise ValueError("the model is neither a path nor bytes")
        if options.optimized_model_filepath:
            raise ValueError("the session saves its model, which would then need roikit")
        model, report = _for_session(model, options)
    except (ValueError, OSError) as error:
        # What to make of such a model is for ONNX Runtime to say.
        report = Report([], [("all", "nodes", str(error))])
    sessions.register(options)
    sessions.STOCK_INIT(self, model, options, providers, *rest, **more)
    self.roikit_report = report


def enable() -> contextlib.AbstractContextManager[Any]:
    """Makes every later `onnxruntime.InferenceSession` of the process use roikit.

    That reaches libraries which make their own. Each such session has a `roikit_report`, and takes
    a converted model too. In a `with` statement, the switch is as before once the block ends.
    """
    session = _sessions().onnxruntime.InferenceSession
    undo = contextlib.ExitStack()
    undo.callback(setattr, session, "__init__", session.__init__)
    session.__init__ = _start_session
    return undo


def disable() -> None:
    """Later sessions are ONNX Runtime's own again. Those that are open keep roikit."""
    _sessions().onnxruntime.InferenceSession.__init__ = _sessions().STOCK_INIT
