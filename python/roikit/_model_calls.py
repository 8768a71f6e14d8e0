"""Runs a model once in its engine, and sees each call that this makes of roikit."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._report import Report
from ._samples import ModelInput, inputs_of_compiled, inputs_of_session


class Call(NamedTuple):
    node: str
    op: str
    dialect: str
    attributes: dict[str, str]
    inputs: list[Any]


Sample = Callable[[list[ModelInput]], dict[str, Any]]
"""Gives the values of a model's inputs."""


# These two mirror runtime/host/watcher.hpp.
class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int64),
    )


_Watcher = ctypes.CFUNCTYPE(None, *[ctypes.c_char_p] * 3, ctypes.POINTER(_Tensor), ctypes.c_size_t)
_STORED_AS = {b"f32": "f4", b"f16": "f2", b"bf16": "u2", b"i32": "i4", b"i64": "i8"}


def _copy_of(tensor: _Tensor) -> Any:
    """With reals in f32."""
    values = np.empty(tensor.shape[: tensor.rank], _STORED_AS[tensor.type])
    ctypes.memmove(values.ctypes.data, tensor.data, values.nbytes)
    if tensor.type == b"bf16":
        return (values.astype("u4") << 16).view("f4")
    return values.astype("f4") if tensor.type == b"f16" else values


@contextlib.contextmanager
def _watching(library: str, engine: str, dialect: str) -> Iterator[list[Call]]:
    calls: list[Call] = []

    def note(node: bytes, op: bytes, lines: bytes, tensors: Any, count: int) -> None:
        attributes = dict(line.split("=", 1) for line in lines.decode().splitlines())
        inputs = [_copy_of(tensor) for tensor in tensors[:count]]
        own = attributes.pop("dialect", dialect)  # a whole stage has its own
        calls.append(Call(node.decode(errors="replace"), op.decode(), own, attributes, inputs))

    watch, watcher = ctypes.CDLL(library)[f"roikit_{engine}_watch"], _Watcher(note)
    watch(watcher)
    try:
        yield calls
    finally:
        watch(None)


def _in_onnxruntime(path: Path, sample: Sample) -> tuple[list[Call], Report]:
    from . import _onnx
    from . import onnxruntime as drop_in

    model, report = drop_in.convert(path)
    for found in _onnx.find(model):
        is_named = any(one.name == "roikit_name" for one in found.proto.attribute)
        if found.proto.domain == "roikit" and not is_named:
            found.proto.attribute.append(
                _onnx.onnx.helper.make_attribute("roikit_name", found.name)
            )
    try:
        session = drop_in.InferenceSession(model)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise RuntimeError(f"ONNX Runtime cannot load {path}: {error}") from None
    values = sample(inputs_of_session(session, path))
    with _watching(drop_in.library_path(), "onnxruntime", "onnx") as calls:
        try:
            session.run(None, values)
        except Exception as error:
            raise RuntimeError(f"ONNX Runtime cannot run {path} on the sample: {error}") from None
    return calls, report


def _in_openvino(path: Path, sample: Sample) -> tuple[list[Call], Report]:
    import openvino as ov

    from . import openvino as drop_in

    # A core that lacks the extension reads the nodes with their names.
    compiled = drop_in.compile_model(drop_in.read(path, ov.Core()))
    inputs = inputs_of_compiled(compiled)
    values = sample(inputs)
    with _watching(drop_in.library_path(), "openvino", "openvino") as calls:
        compiled([values[port.name] for port in inputs])
    return calls, compiled.roikit_report


def calls_of(path: Path, sample: Sample) -> tuple[list[Call], Report]:
    """An IR file runs in OpenVINO, and any other in ONNX Runtime."""
    run = _in_openvino if path.suffix.lower() == ".xml" else _in_onnxruntime
    return run(path, sample)
