"""Finds, reads and writes the weights that an ONNX model keeps in other files."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._onnx import graphs, onnx

# A protobuf message holds 2 GiB. Half of that leaves room for all that is not a weight.
MOST_INLINE_BYTES = 2**30
# ONNX Runtime reads shapes and the like while it loads a model, and wants them inside it.
_LEAST_EXTERNAL_BYTES = 1024
# ONNX asks for offsets at whole pages, so that an engine can map the weights.
_PAGE_BYTES = 4096
# The types whose elements are packed, by their names, since older releases of onnx lack them.
_PACKED_BITS = {"INT4": 4, "UINT4": 4, "FLOAT4E2M1": 4, "INT2": 2, "UINT2": 2}


def _tensors(model: Any) -> Iterator[Any]:
    parts = [graph for whole in (model.graph, *model.functions) for graph in graphs(whole)]
    attributes = [a for part in parts for node in part.node for a in node.attribute]
    attributes += [a for function in model.functions for a in function.attribute_proto]
    sparse = [a.sparse_tensor for a in attributes if a.HasField("sparse_tensor")]
    for attribute in attributes:
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
    for part in parts:
        yield from getattr(part, "initializer", ())
        sparse += getattr(part, "sparse_initializer", ())
    for tensor in sparse:
        yield from (tensor.values, tensor.indices)


def _entries(tensor: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def external(model: Any, path: Path) -> list[tuple[Any, Path]]:
    """Each tensor that lies outside the model at `path`, and its file.

    The rule is ONNX Runtime's. With links followed, the file must be under the model's folder or,
    if the model is itself a link, as in a Hugging Face cache, under that of its target.
    """
    folders = [Path(os.path.realpath(path.parent)), Path(os.path.realpath(path)).parent]
    found = []
    for tensor in _tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        location = _entries(tensor).get("location", "")
        file = Path(os.path.realpath(path.parent / location))
        if os.path.isabs(location) or not any(folder in file.parents for folder in folders):
            raise ValueError(
                f"{path}: the weights of {tensor.name!r} are at {location!r}, which is {file};"
                " must be a relative path to a file under the model's folder"
            )
        found.append((tensor, file))
    return found


def rebase(tensors: list[tuple[Any, Path]]) -> str:
    """Rewrites the locations without links, and returns the folder that they then start from."""
    folder = os.path.commonpath([file.parent for _, file in tensors])
    for tensor, file in tensors:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = str(file.relative_to(folder))
    return folder


def _byte_size(tensor: Any) -> int:
    bits = _PACKED_BITS.get(onnx.TensorProto.DataType.Name(tensor.data_type))
    if bits is None and tensor.data_type == onnx.TensorProto.UNDEFINED:
        raise ValueError(f"the tensor {tensor.name!r} has no element type")
    bits = bits or 8 * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    return int(math.prod(tensor.dims) * bits + 7) // 8


def read(tensors: list[tuple[Any, Path]]) -> None:
    """Moves the weights into their tensors."""
    for tensor, file in tensors:
        what = f"the weights of {tensor.name!r}"
        if not file.is_file():
            raise ValueError(f"{what} are missing: {file} is not a file")
        entries = _entries(tensor)
        stated = [entries.get(key, "0") for key in ("offset", "length")]
        if not all(number.isdecimal() for number in stated):
            raise ValueError(f"{what} have the offset and length {stated}; must be whole numbers")
        offset, length = int(stated[0]), int(stated[1]) or _byte_size(tensor)
        if offset + length > (size := file.stat().st_size):
            raise ValueError(f"{what} end at byte {offset + length}, but {file} has {size} bytes")
        with file.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(length)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def numbers_of(tensor: Any, folder: str | None) -> Any:
    """As an array, with the tensor left as it is. `folder` is what `rebase` gave.

    Raises ValueError if they cannot be read.
    """
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        if folder is None:
            raise ValueError(f"the weights of {tensor.name!r} lie in a folder that is not known")
        tensor = copy.deepcopy(tensor)
        read([(tensor, Path(folder, _entries(tensor)["location"]))])
    return onnx.numpy_helper.to_array(tensor)


def is_large(model: Any) -> bool:
    return sum(len(tensor.raw_data) for tensor in _tensors(model)) > MOST_INLINE_BYTES


def write(model: Any, file: Path) -> None:
    """Moves the weights out to a file, which is to lie beside the model."""
    with file.open("wb") as stream:
        for tensor in _tensors(model):
            if len(data := tensor.raw_data) < _LEAST_EXTERNAL_BYTES:
                continue
            stream.write(bytes(-stream.tell() % _PAGE_BYTES))
            entries = {"location": file.name, "offset": stream.tell(), "length": len(data)}
            stream.write(data)
            for name in ("raw_data", "external_data"):
                tensor.ClearField(name)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in entries.items():
                tensor.external_data.add(key=key, value=str(value))
