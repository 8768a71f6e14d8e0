"""An *outline* of a model's main graph, in which a stage looks alike from any exporter.

It leaves out what only changes how values lie, such as Reshape and Cast, and has one spelling for
what ONNX can say in several ways. So a pattern on it pins down each computation and threshold, and
says nothing of shapes and axes. A mistake in those spoils nearly every result, and the trial on
drawn inputs finds it.

Beside ONNX's own operators it has these:

- `Take(x)`, with `start`, `stop` and `step`: any constant indexing.
- `Slice(x, start, stop)`: the same with bounds that are not constant.
- `Scatter(x, rows, values)`.
- `If(condition, then, else)` and `Loop(turns, condition, *firsts, *nexts)`, whose bodies are part
  of the outline. A body's inputs come from `Turn()` and `Carried()`.

A constant is one number if all its elements are equal, and otherwise flat.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx.reference import ReferenceEvaluator

from .. import _onnx_weights
from .._onnx import OWN_DOMAINS, onnx, opset_of

Value = Any
"""An `onnx_ir.Value`, whose name is that of the model's tensor before any view of it."""

END = 2**31 - 1
"""Stands for any `stop` that lies past the end."""

_MOST_FOLDED = 4096
"""Elements of a constant that is read. It is enough for a table of classes."""
_VIEWS = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand"}
_FOLDED = {*_VIEWS, "Cast", "Concat", "Slice", "Gather", "Transpose", "ConstantOfShape", "Shape"}
_FOLDED |= {"Add", "Sub", "Mul", "Div"}
_NARROW = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)
_OPPOSITES = {"Less": "GreaterOrEqual", "Greater": "LessOrEqual"}


def attributes_of(node: Any) -> dict[str, Any]:
    found = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
    return {k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in found.items()}


def kind_of(value: Value) -> str:
    """The operator that gives it."""
    node = value.producer()
    return "" if node is None else str(node.op_type)


def numbers_of(value: Value) -> Any:
    """None if it is not a constant."""
    return None if value.const_value is None else value.const_value.numpy()


class Outline:
    def __init__(self, model: Any, weights_folder: str | None) -> None:
        self._weights_folder = weights_folder
        self.nodes: list[Any] = []
        self._opset = opset_of(model)
        self._values: dict[str, Value] = {}
        self._exact: dict[str, Any] = {}
        """The model's small constants, with their shapes."""
        self._large: dict[str, Any] = {}
        self._large_is_zero: dict[str, bool] = {}
        """So that each is read once, however many layers add it."""
        self._made: dict[Any, Any] = {}
        """Nodes and constants by what they compute, so that each stands once."""
        self._origins: dict[Any, Any] = {}
        self._add_graph(model.graph)
        self.makers = {name: node for node in model.graph.node for name in node.output}
        self.readers: dict[str, list[Any]] = {}
        """The model's own nodes that read each tensor."""
        for node in model.graph.node:
            for name in node.input:
                self.readers.setdefault(name, []).append(node)
        self.graph = ir.Graph([], [], nodes=self.nodes)

    def origin(self, value: Value) -> Any:
        """The model's own node that it stands for."""
        return self._origins[value.producer()]

    def stands_for(self, name: str, value: Value) -> bool:
        """Whether the model's tensor is that value, or a view of it."""
        return self._values.get(name) is value

    def is_zero(self, value: Value) -> bool:
        if value.name not in self._large:
            return value.const_value is not None and not numbers_of(value).any()
        if value.name not in self._large_is_zero:
            numbers = self._read(self._large[value.name])
            self._large_is_zero[value.name] = numbers is not None and not numbers.any()
        return self._large_is_zero[value.name]

    def _read(self, tensor: Any) -> Any:
        try:
            return _onnx_weights.numbers_of(tensor, self._weights_folder)
        except (ValueError, TypeError):  # whether a model is valid is for its engine to say
            return None

    def _value(self, name: str) -> Value:
        if name and name not in self._values:
            self._values[name] = ir.Value(name=name)
        return self._values.get(name)

    def _constant(self, numbers: Any) -> Value:
        flat = np.asarray(numbers).ravel()
        flat = flat[0] if flat.size and (flat == flat[0]).all() else flat
        key = (flat.shape, *flat.ravel().tolist())
        if key not in self._made:
            name = f"constant {len(self._made)}"
            self._made[key] = ir.Value(name=name, const_value=ir.tensor(np.asarray(flat)))
        return self._made[key]

    def _add_constant(self, name: str, numbers: Any) -> None:
        self._exact[name], self._values[name] = numbers, self._constant(numbers)

    def _add_tensor(self, name: str, tensor: Any) -> None:
        is_small = math.prod(tensor.dims) <= _MOST_FOLDED
        if tensor.data_type == onnx.TensorProto.STRING:
            return
        if is_small and (numbers := self._read(tensor)) is not None:
            self._add_constant(name, numbers)
        else:
            self._large[name] = tensor

    def _add_graph(self, graph: Any) -> None:
        inputs = {value.name for value in graph.input}
        for tensor in graph.initializer:
            if tensor.name not in inputs:  # or else a caller may give another value
                self._add_tensor(tensor.name, tensor)
        for node in graph.node:
            if not node.output or (node.domain in OWN_DOMAINS and self._fold(node)):
                continue
            for name, value in zip(node.output, self._outputs_of(node), strict=False):
                self._values[name] = value

    def _fold(self, node: Any) -> bool:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            self._add_tensor(node.output[0], node.attribute[0].t)
            return True
        names = list(filter(None, node.input))
        if node.op_type not in {*_FOLDED, "Constant"} or not all(x in self._exact for x in names):
            return False
        is_fill = node.op_type in ("ConstantOfShape", "Expand")
        if is_fill and math.prod(self._exact[names[-1]].tolist()) > _MOST_FOLDED:
            return False
        try:
            # Given a bare node, the evaluator would take it for one of the newest opset.
            graph = onnx.GraphProto(node=[node], output=[onnx.ValueInfoProto(name=node.output[0])])
            evaluator = ReferenceEvaluator(graph, opsets={"": self._opset})
            [result] = evaluator.run(None, {name: self._exact[name] for name in names})
        except Exception:  # whether a model is valid is for its engine to say
            return False
        if result.size <= _MOST_FOLDED:
            self._add_constant(node.output[0], result)
        return bool(result.size <= _MOST_FOLDED)

    def _emit(
        self,
        origin: Any,
        kind: str,
        inputs: Sequence[Value],
        names: Sequence[str],
        **attributes: Any,
    ) -> Any:
        key = (kind, *map(id, inputs), repr(attributes))
        if key not in self._made:
            whole = [ir.AttrInt64(k, v) for k, v in attributes.items() if isinstance(v, int)]
            node = ir.Node("", kind, inputs, whole, outputs=[ir.Value(name=x) for x in names])
            self._made[key], self._origins[node] = node, origin
            self.nodes.append(node)
        return self._made[key].outputs

    def _take(
        self, origin: Any, name: str, axis: int, start: int, stop: int, step: int = 1
    ) -> Value:
        x, stop = self._value(origin.input[0]), min(stop, END)
        # NonZero of a vector gives a matrix of one row.
        if (start, stop, step) == (0, END, 1) or (kind_of(x), start, stop) == ("NonZero", 0, 1):
            return x
        return self._emit(
            origin, "Take", [x], [name], axis=axis, start=start, stop=stop, step=step
        )[0]

    def _indexing(self, node: Any, attributes: dict[str, Any]) -> Sequence[Value] | None:
        """The outputs of a Gather, Slice or Split, if it takes constant places along one axis."""
        if not all(name in self._exact for name in node.input[1:]):
            return None
        axis = attributes.get("axis", 0)
        given = [self._exact[name].ravel().tolist() for name in node.input[1:]]
        if node.op_type == "Split":
            # Equal parts are the places on a new axis of a view.
            sizes = given[0] if given else attributes.get("split", [1] * len(node.output))
            bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
            return [
                self._take(node, x, axis, *own) for x, own in zip(node.output, bounds, strict=False)
            ]
        if not given or not given[0]:
            return None
        start, count = given[0][0], len(given[0])
        if node.op_type == "Gather" and given[0] == list(range(start, start + count)):
            return [self._take(node, node.output[0], axis, start, start + count)]
        if node.op_type == "Slice" and count == 1:
            _, [stop], [axis], [step] = (*given, [0], [1])[:4] if len(given) != 3 else (*given, [1])
            return [self._take(node, node.output[0], axis, start, stop, step)]
        return None

    def _with_bodies(self, node: Any, inputs: list[Value], attributes: dict[str, Any]) -> Any:
        bodies = [attributes[x] for x in ("then_branch", "else_branch", "body") if x in attributes]
        for body in bodies:
            outer = dict(self._values), dict(self._exact)
            for place, given in enumerate(body.input):
                kind = "Carried" if place else "Turn"
                [self._values[given.name]] = self._emit(
                    node, kind, [], [given.name], of=len(self.nodes)
                )
            self._add_graph(body)
            # A loop's first result says whether it goes on.
            inputs += [self._value(result.name) for result in body.output]
            self._values, self._exact = self._values | outer[0], outer[1]
        return self._emit(node, node.op_type, inputs, node.output)

    def _outputs_of(self, node: Any) -> Sequence[Value]:
        kind, attributes = node.op_type, attributes_of(node)
        inputs = [self._value(name) for name in node.input]
        if node.domain not in (*OWN_DOMAINS, "roikit") or not inputs or kind.startswith("Random"):
            return []
        if kind in ("If", "Loop"):
            return self._with_bodies(node, inputs, attributes)  # type: ignore[no-any-return]
        if _only_moves(node, inputs, attributes):
            return inputs[:1]
        if kind in ("Gather", "Slice", "Split") and (taken := self._indexing(node, attributes)):
            return taken
        if kind == "Split" and len(inputs) == 2:  # its sizes and a place stand for the bounds
            places = ((name, self._constant(i)) for i, name in enumerate(node.output))
            return [self._emit(node, "Slice", [*inputs, at], [name])[0] for name, at in places]
        if kind == "ConstantOfShape":
            fill = attributes.get("value")
            return [self._constant(0 if fill is None else onnx.numpy_helper.to_array(fill))]
        if kind == "Clip" and not attributes:
            x = inputs[0]
            for step, bound in zip(("Max", "Min"), inputs[1:], strict=False):
                x = x if bound is None else self._emit(node, step, [x, bound], node.output)[0]
            return [x]
        if kind in ("Add", "Mul") and inputs[0].const_value is not None:
            inputs.reverse()
        if kind == "Add" and self.is_zero(inputs[1]):
            return inputs[:1]
        if kind == "Not" and kind_of(inputs[0]) in _OPPOSITES:  # before opset 12
            kind, inputs = _OPPOSITES[kind_of(inputs[0])], list(inputs[0].producer().inputs)
        elif (
            kind in ("ScatterND", "ScatterElements")
            and attributes.get("reduction", "none") == "none"
        ):
            kind = "Scatter"
        elif kind == "GatherND":
            kind, attributes = "Gather", {"axis": 0}
        elif kind == "Slice" and (len(inputs) < 5 or numbers_of(inputs[4]) is not None):
            if len(inputs) < 5 or (numbers_of(inputs[4]) == 1).all():
                attributes, inputs = {"axes": [id(x) for x in inputs[3:4]]}, inputs[:3]
        elif kind.startswith("Reduce"):
            attributes, inputs = attributes | {"axes": [id(x) for x in inputs[1:]]}, inputs[:1]
        return self._emit(node, kind, inputs, node.output, **attributes)  # type: ignore[no-any-return]


def _only_moves(node: Any, inputs: list[Value], attributes: dict[str, Any]) -> bool:
    kind = node.op_type
    return (
        kind in _VIEWS
        or (kind == "Cast" and attributes.get("to") not in _NARROW)
        or (kind == "Concat" and len(inputs) == 1)
        or (kind == "Split" and len(node.output) == 1)
        or (kind == "Transpose" and kind_of(inputs[0]) == "NonZero")
    )
