"""Finds the nodes of an ONNX model that roikit has operators for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

try:
    import onnx
except ImportError as error:
    raise ImportError("roikit reads ONNX models with the package onnx; install that") from error
import onnx.inliner
from google.protobuf.message import DecodeError

from ._nodes import Node

__all__ = ["Found", "Model", "element_type", "find", "load", "onnx"]

Model = Any
"""A path, the bytes of a file, or an `onnx.ModelProto`."""

OPERATORS = {"RoiAlign": "RoiAlign", "MaxRoiPool": "RoiPool", "NonMaxSuppression": "Nms"}
_OWN_DOMAINS = ("", "ai.onnx")


class Found(NamedTuple):
    proto: Any
    name: str
    attributes: dict[str, Any]
    """With what the model's opset implies made explicit."""
    values: dict[str, Any]
    """The `ValueInfoProto` or constant `TensorProto` of each name in scope that has one."""

    def node(self) -> Node:
        return Node(OPERATORS[self.proto.op_type], "onnx", self.attributes)


def load(model: Model, with_data: bool) -> Any:
    """A copy, with functions inlined where that matters, and with types and shapes inferred."""
    try:
        if isinstance(model, onnx.ModelProto):
            proto = onnx.ModelProto()
            proto.CopyFrom(model)
        elif isinstance(model, bytes):
            proto = onnx.load_model_from_string(model)
        else:
            proto = onnx.load(os.fspath(model), format="protobuf", load_external_data=False)
        if not proto.HasField("graph"):
            raise DecodeError("it has no graph")
    except DecodeError as error:
        what = model if isinstance(model, str | os.PathLike) else "the model"
        raise ValueError(f"{what} is not an ONNX model: {error}") from None
    inner = (
        node for function in proto.functions for graph in graphs(function) for node in graph.node
    )
    if any(node.op_type in OPERATORS for node in inner):
        proto = onnx.inliner.inline_local_functions(proto)
    try:
        proto = onnx.shape_inference.infer_shapes(proto)
    except onnx.shape_inference.InferenceError as error:
        raise ValueError(f"the model is not valid: {error}") from None
    if with_data and isinstance(model, str | os.PathLike):
        onnx.load_external_data_for_model(proto, os.path.dirname(os.path.abspath(model)))
    return proto


def _subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for inner in _subgraphs(node):
            yield from graphs(inner)


def find(model: Any) -> Iterator[Found]:
    opset = max((o.version for o in model.opset_import if o.domain in _OWN_DOMAINS), default=0)
    return _find(model.graph, opset, {})


def _find(graph: Any, opset: int, outer: dict[str, Any]) -> Iterator[Found]:
    values = outer | {
        v.name: v for v in (*graph.input, *graph.value_info, *graph.output, *graph.initializer)
    }
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            values[node.output[0]] = node.attribute[0].t
        for inner in _subgraphs(node):
            yield from _find(inner, opset, values)
        if node.op_type not in OPERATORS or node.domain not in _OWN_DOMAINS:
            continue
        raw = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        attributes = {
            k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in raw.items()
        }
        if node.op_type == "RoiAlign":
            implied = "half_pixel" if opset >= 16 else "output_half_pixel"
            attributes.setdefault("coordinate_transformation_mode", implied)
        yield Found(node, node.name or node.output[0], attributes, values)


def element_type(value: Any) -> int:
    """0 if it is not known."""
    if value is None:
        return 0
    return int(
        value.data_type if isinstance(value, onnx.TensorProto) else value.type.tensor_type.elem_type
    )
