"""A stage that was found in a model, and the means to find one and to say what replaces it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnxscript.rewriter import pattern as patterns

from .._onnx import onnx
from .outline import END, Outline, Value, kind_of, numbers_of

ANY, either = patterns.ANY_VALUE, patterns.OrValue

Samples = dict[str, Any]
"""Tensors by their names."""
Draw = Callable[[Samples, np.random.Generator, int | None], Samples]
"""From what one run of the model gave, it draws new values for a stage's sources. The last argument
is their number of rows, or None for the run's own. It raises MismatchError for a wrong shape."""


class MismatchError(Exception):
    """Why a stage is left as it is."""


class Replacement:
    """The nodes that take a stage's place: one of roikit's, and plain ones that suit its inputs."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[Any] = []
        self.results: list[str] = []
        """The model's tensors that they give."""
        self.shapes = ""
        """Of the outputs of roikit's node, as plugins/openvino/stage.hpp describes them."""

    def _fresh(self) -> str:
        return f"{self.name}/roikit_{len(self.nodes)}"

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a tensor's name, or else numbers, which are i64 unless they say otherwise."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(onnx.helper.make_node(kind, names, [self._fresh()], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, numbers: Any) -> str:
        return self.add("Constant", value=onnx.numpy_helper.from_array(np.asarray(numbers)))

    def vector(self, values: Sequence[Value], to: int) -> str:
        """Of the outline's values, each of which is one number."""
        sources = (x.name if x.const_value is None else numbers_of(x) for x in values)
        return self.add(
            "Concat",
            *(self.add("Reshape", self.add("Cast", x, to=to), [1]) for x in sources),
            axis=0,
        )

    def run(
        self, op: str, inputs: Sequence[str], attributes: dict[str, Any], shapes: str
    ) -> list[str]:
        def text(value: Any) -> str:
            return ",".join(map(text, value)) if isinstance(value, list | tuple) else str(value)

        outputs = [f"{self._fresh()}_{i}" for i in range(len(shapes.split()))]
        given = {"dialect": "torchvision"} | attributes
        line = " ".join(f"{key}={text(value)}" for key, value in given.items())
        self.nodes.append(
            onnx.helper.make_node(op, inputs, outputs, self.name, domain="roikit", attributes=line)
        )
        self.shapes = shapes
        return outputs

    def give(self, result: str, own: str) -> None:
        """Its tensor `own` is the model's `result`."""
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [result if name == own else name for name in names]
        self.results.append(result)


@dataclass(frozen=True)
class Stage:
    replacement: Replacement
    sources: Sequence[str]
    """The tensors from which all its data comes, and which `draw` gives."""
    draw: Draw
    inner: Sequence[str]
    """Its costly steps. If anything else reads one, a replacement saves nothing."""
    also_sampled: Sequence[str] = ()


@dataclass(frozen=True)
class Fusion:
    op: str
    """In the report."""
    signs: Callable[[Outline], Iterator[Value]]
    """A value for each place that looks like such a stage."""
    read: Callable[[Outline, Value], Stage]
    """From one of those. It raises MismatchError if the stage is not just as roikit has it."""


class Pattern:
    """A function `(op, *variables)` that builds what an outline's value must be."""

    def __init__(self, build: Callable[..., Any]) -> None:
        self._build = build
        self._what = (build.__doc__ or "").rstrip(".")

    @functools.cached_property
    def _pattern(self) -> Any:
        return patterns.Pattern(self._build)

    def __call__(self, outline: Outline, value: Value, /, **known: Value) -> dict[str, Value]:
        """The variables' values. Those in `known` must be as given."""
        node = value.producer()
        match = node and self._pattern.match(
            None, outline.graph, node, check_nodes_are_removable=False
        )
        if node is None or not match:
            nodes = [
                x for x in getattr(match, "failure_nodes_and_values", ()) if hasattr(x, "op_type")
            ]
            place = outline.origin(nodes[-1].outputs[0]) if nodes else None
            where = f", at {place.op_type} {place.name or place.output[0]}" if place else ""
            raise MismatchError(f"{self._what} differs from the usual{where}")
        for name, wanted in known.items():
            if match.bindings[name] is not wanted:
                raise MismatchError(f"{self._what} has another {name} than the rest of the stage")
        return dict(match.bindings)


def take(op: Any, x: Any, start: int, stop: int | None = None, step: int = 1, **more: Any) -> Any:
    """A pattern for `x[start:stop:step]` along any axis, and with no `stop` for `x[start]`."""
    return op.Take(x, start=start, stop=start + 1 if stop is None else stop, step=step, **more)


def rest(op: Any, x: Any, start: int, step: int = 1, **more: Any) -> Any:
    return take(op, x, start, END, step, **more)


def sides(op: Any, boxes: Any) -> list[Any]:
    """Patterns for the boxes' widths and heights."""
    return [op.Sub(take(op, boxes, axis + 2), take(op, boxes, axis)) for axis in (0, 1)]


def values_from(outline: Outline, kind: str) -> list[Value]:
    return [node.outputs[0] for node in outline.nodes if node.op_type == kind]


def inputs_of(value: Value) -> list[Value]:
    return list(value.producer().inputs)


def readers_of(value: Value, kind: str) -> list[Value]:
    return [node.outputs[0] for node in value.consumers() if node.op_type == kind]


def parts_of(value: Value) -> list[Value]:
    """Of rows that may have been joined."""
    node = value.producer()
    return (
        inputs_of(value)
        if kind_of(value) == "Concat" and node.attributes["axis"].value == 0
        else [value]
    )


def is_within(value: Value, steps: int, kind: str) -> bool:
    """Whether such an operator gives it, or one of the values that many steps before it."""
    front = {value}
    for _ in range(steps):
        if any(kind_of(one) == kind for one in front):
            return True
        front = {x for one in front if kind_of(one) for x in inputs_of(one) if x is not None}
    return False


def number(value: Value, what: str) -> Any:
    """A Python number."""
    numbers = numbers_of(value)
    if numbers is None or numbers.ndim > 0:
        raise MismatchError(f"its {what} is not one constant")
    return numbers.item()


def variables_among(*values: Value) -> list[str]:
    return [value.name for value in values if value.const_value is None]


def sampled(samples: Samples, value: Value) -> float:
    """One number: a constant, or one of a stage's `also_sampled`."""
    return float(
        np.ravel(samples[value.name] if value.const_value is None else numbers_of(value))[0]
    )


def bound_of(taken: Value, name: str) -> int:
    """The `start` or the `stop` of a Take."""
    return int(taken.producer().attributes[name].value)


def name_of(outline: Outline, value: Value) -> str:
    node = outline.origin(value)
    return str(node.name or node.output[0])


def drawn_boxes(random: np.random.Generator, rows: int, height: float, width: float) -> Any:
    """Within the picture, from a speck to all of it."""
    sizes = 0.002 ** random.random((rows, 1)) * random.uniform(0.5, 1, (rows, 2))
    corners = random.random((rows, 2)) * (1 - sizes)
    return (np.hstack([corners, corners + sizes]) * ([width, height] * 2)).astype(np.float32)
