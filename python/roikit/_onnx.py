"""Finds the detection-head nodes of an ONNX model, and what each is given."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

try:
    import onnx
except ImportError as error:
    raise ImportError("roikit reads ONNX models with the package onnx; install that") from error
from google.protobuf.message import DecodeError

from ._nodes import Node
from ._report import is_head_operator

__all__ = [
    "Found",
    "Model",
    "element_type",
    "find",
    "graphs",
    "load",
    "onnx",
    "opset_of",
    "subgraphs",
]

Model = Any
"""A path, the bytes of a file, or an `onnx.ModelProto`."""

OPERATORS = {"RoiAlign": "RoiAlign", "MaxRoiPool": "RoiPool", "NonMaxSuppression": "Nms"}
OWN_DOMAINS = ("", "ai.onnx")
HALF_PIXEL_RULE = "coordinate_transformation_mode"
HALF_PIXEL_OPSET = 16
"""The first in which RoiAlign has that attribute, and shifts by half a pixel without it."""

# Shape inference reads only tensors that hold a shape or the like. Larger ones are not copied.
_MOST_SHAPE_ELEMENTS = 64


class Found(NamedTuple):
    """One use of a node. A node in a function is found once for each call."""

    proto: Any
    """The model's own node."""
    function: Any
    """The function that holds it, or None."""
    place: tuple[Any, ...]
    """The same for all uses of one node."""
    name: str
    attributes: dict[str, Any]
    """With the caller's values, and with what the model's opset implies made explicit."""
    values: dict[str, Any]
    """The `ValueInfoProto` or constant `TensorProto` of each name in scope that has one."""

    def has_operator(self) -> bool:
        return self.proto.op_type in OPERATORS and self.proto.domain in OWN_DOMAINS

    def node(self) -> Node:
        return Node(OPERATORS[self.proto.op_type], "onnx", self.attributes)


def load(model: Model) -> Any:
    """A copy, without the weights that lie in other files."""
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
    return proto


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def graphs(graph: Any) -> Iterator[Any]:
    """A graph or function, and all its subgraphs."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs(inner)


def opset_of(model: Any) -> int:
    """As ONNX Runtime takes it: the last that is stated, or the newest. It holds in functions too,
    whichever they state."""
    stated = [opset.version for opset in model.opset_import if opset.domain in OWN_DOMAINS]
    return int(stated[-1] if stated else onnx.defs.onnx_opset_version())


def element_type(value: Any) -> int:
    """0 if it is not known."""
    if value is None:
        return 0
    return int(
        value.data_type if isinstance(value, onnx.TensorProto) else value.type.tensor_type.elem_type
    )


def find(model: Any) -> list[Found]:
    """Every use of a detection-head operator. The model is left as it is."""
    search = _Search(model)
    outline = search.with_types(_without_weights(model.graph))
    return list(search.visit(model.graph, outline, {}, ("graph",), ()))


def _without_weights(graph: Any) -> Any:
    """A copy with an input for each initializer that is large or that a caller may override."""
    copy = onnx.GraphProto(
        node=graph.node, input=graph.input, output=graph.output, value_info=graph.value_info
    )
    inputs = {value.name for value in graph.input}
    for tensor in graph.initializer:
        if tensor.name in inputs:
            continue
        if tensor.external_data or math.prod(tensor.dims) > _MOST_SHAPE_ELEMENTS:
            copy.input.append(_declared(tensor.name, tensor))
        else:
            copy.initializer.append(tensor)
    return copy


def _declared(name: str, value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return onnx.ValueInfoProto(
            name=name, type=onnx.helper.make_tensor_type_proto(value.data_type, value.dims)
        )
    return onnx.ValueInfoProto(name=name, type=None if value is None else value.type)


def _body_of(function: Any, call: Any, values: dict[str, Any]) -> Any:
    """The function as a graph, with the types and attributes of one call."""
    body = onnx.GraphProto(node=function.node)
    for name, given in zip(function.input, call.input, strict=False):
        body.input.append(_declared(name, values.get(given)))
    bound = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
    for node in [node for graph in graphs(body) for node in graph.node]:
        for i, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in bound:
                name = attribute.name
                attribute.CopyFrom(bound[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[i]
    return body


def _key(name: str, proto: Any) -> tuple[str, str, str]:
    """What matches a call with its function. Older releases of onnx have no overloads."""
    return proto.domain, name, getattr(proto, "overload", "")


class _Search:
    """Walks a model beside a copy that has inferred types, and enters functions at each call."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._opset = opset_of(model)
        self._functions = {_key(f.name, f): f for f in model.functions}
        self._with_heads: set[tuple[str, str, str]] = set()
        while callers := {
            key
            for key, function in self._functions.items()
            if key not in self._with_heads and self._reaches_head(function)
        }:
            self._with_heads |= callers

    def _reaches_head(self, function: Any) -> bool:
        return any(
            is_head_operator(node.op_type) or _key(node.op_type, node) in self._with_heads
            for graph in graphs(function)
            for node in graph.node
        )

    def with_types(self, graph: Any) -> Any:
        """Whether a model is valid is for the engine to say, so a failure only leaves types out."""
        model = self._model
        stated = [opset for part in (*model.functions, model) for opset in part.opset_import]
        versions = {opset.domain: opset.version for opset in stated} | {"": self._opset}
        whole = onnx.ModelProto(
            ir_version=model.ir_version,
            opset_import=[onnx.helper.make_opsetid(*pair) for pair in versions.items()],
            functions=model.functions,
            graph=graph,
        )
        try:
            return onnx.shape_inference.infer_shapes(whole).graph
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            return graph

    def visit(
        self,
        graph: Any,
        typed: Any,
        outer: dict[str, Any],
        place: tuple[Any, ...],
        callers: tuple[tuple[str, str, str], ...],
    ) -> Iterator[Found]:
        declared = (*typed.input, *typed.output, *typed.value_info)
        values = outer | {v.name: v for v in declared if element_type(v)}
        values |= {tensor.name: tensor for tensor in getattr(graph, "initializer", ())}
        for i, (node, bound) in enumerate(zip(graph.node, typed.node, strict=True)):
            attributes = {attribute.name: attribute for attribute in bound.attribute}
            if node.op_type == "Constant" and "value" in attributes and node.output:
                values[node.output[0]] = attributes["value"].t
            for own in node.attribute:
                if own.HasField("g") and own.name in attributes:
                    inner = attributes[own.name].g
                    yield from self.visit(own.g, inner, values, (*place, i, own.name), callers)
            key = _key(node.op_type, node)
            if key in self._with_heads and key not in callers:
                function = self._functions[key]
                body = self.with_types(_body_of(function, bound, values))
                yield from self.visit(function, body, {}, key, (*callers, key))
            elif key not in self._functions and (
                is_head_operator(node.op_type) or node.domain == "roikit"
            ):
                holder = self._functions[callers[-1]] if callers else None
                name = node.name or next(iter(node.output), "")
                yield Found(node, holder, (*place, i), name, self._attributes(bound), values)

    def _attributes(self, node: Any) -> dict[str, Any]:
        raw = {
            a.name: None if a.ref_attr_name else onnx.helper.get_attribute_value(a)
            for a in node.attribute
        }
        attributes = {
            k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in raw.items()
        }
        if node.op_type == "RoiAlign":
            implied = "half_pixel" if self._opset >= HALF_PIXEL_OPSET else "output_half_pixel"
            attributes.setdefault(HALF_PIXEL_RULE, implied)
        return attributes
