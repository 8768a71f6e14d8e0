"""Holds a stage's replacement against the nodes that it replaces, in ONNX Runtime, on drawn inputs.

A stage also reads sizes from around it, so the model first runs once to give those and the shapes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._onnx import onnx
from .._samples import ModelInput, SampleRequest
from .graphs import downstream_of, needed_for, reads, with_nodes
from .stage import MismatchError, Samples, Stage

Open = Callable[[Any], Any]
"""Makes a session of a model, which may have roikit's nodes, without changing it."""

_FREE_SIZES = ((1, 3, 320, 320), (2, 3, 320, 320), (1, 3, 640, 640))
"""For a model's inputs. An export may suit just some, whatever it declares."""
_ROWS = (None, 13, 0)
"""0 comes last, since a graph that cannot take 13 rows may give nonsense for none, not fail."""
_ATTEMPTS = 3
"""A draw may hold a tie, or a value within rounding of a threshold. So many in a row do not."""
_TOLERANCE = 2e-4
"""Of a result's largest value. ONNX Runtime's own rounding of a coordinate is most of it."""


def _model_of(
    like: Any,
    nodes: Sequence[Any],
    inputs: Iterable[Any],
    outputs: Iterable[str],
    weights: Iterable[Any],
) -> Any:
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph(nodes, "trial", list(inputs), results, list(weights))
    opsets = {opset.domain: opset.version for opset in like.opset_import} | {"roikit": 1}
    stated = [onnx.helper.make_opsetid(*pair) for pair in opsets.items()]
    # From version 4 on, a weight need not be an input too.
    return onnx.ModelProto(
        ir_version=max(like.ir_version, 4),
        opset_import=stated,
        functions=like.functions,
        graph=graph,
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


class Trial:
    def __init__(self, model: Any, stage: Stage) -> None:
        self._model, self._stage = model, stage
        new, nodes = stage.replacement, list(model.graph.node)
        self._theirs = self._between(nodes)
        self._ours = self._between(with_nodes(nodes, new.nodes, new.results), new.nodes)

    def _between(self, nodes: list[Any], own: Sequence[Any] = ()) -> list[Any]:
        """The nodes from the stage's sources to its results."""
        stage = self._stage
        needed = needed_for(nodes, stage.replacement.results, stage.sources)[0]
        kept = set(map(id, [*downstream_of(needed, stage.sources), *own]))
        return [node for node in needed if id(node) in kept]

    @staticmethod
    def _read_by(nodes: list[Any]) -> set[str]:
        return set().union(*map(reads, nodes)) - {name for node in nodes for name in node.output}

    def wanted(self) -> set[str]:
        """The tensors that it needs from a run of the model."""
        stage = self._stage
        return {
            *self._read_by(self._theirs),
            *self._read_by(self._ours),
            *stage.sources,
            *stage.also_sampled,
        }

    def _runner(self, nodes: list[Any], samples: Samples, open: Open) -> Callable[[Samples], Any]:
        names, sources = self._read_by(nodes), self._stage.sources
        types = {
            x: onnx.helper.np_dtype_to_tensor_dtype(samples[x].dtype) for x in sources if x in names
        }
        inputs = [
            onnx.helper.make_tensor_value_info(x, own, [None] * samples[x].ndim)
            for x, own in types.items()
        ]
        weights = [onnx.numpy_helper.from_array(samples[x], x) for x in names - {*sources}]
        session = open(
            _model_of(self._model, nodes, inputs, self._stage.replacement.results, weights)
        )
        return lambda drawn: session.run(None, {name: drawn[name] for name in types})

    def check(self, samples: Samples, open: Open) -> None:
        """Raises MismatchError, unless the two agree."""
        if narrow := {samples[x].dtype.name for x in self._stage.sources} - {"float32", "float64"}:
            raise MismatchError(f"its type is {min(narrow)}")
        try:
            theirs, ours = (self._runner(own, samples, open) for own in (self._theirs, self._ours))
            verdicts = (self._compare(theirs, ours, samples, rows) for rows in _ROWS)
            compared = list(itertools.takewhile(lambda verdict: verdict is not None, verdicts))
        except MismatchError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise MismatchError(f"its replacement does not run: {_first_line(error)}") from None
        if not any(compared):
            raise MismatchError("it gave no result on drawn inputs, so it could not be checked")

    def _compare(self, theirs: Any, ours: Any, samples: Samples, rows: int | None) -> bool | None:
        """Whether there was anything to compare, or None if the export takes no such rows."""
        for seed in range(_ATTEMPTS):
            drawn = self._stage.draw(samples, np.random.default_rng(seed), rows)
            try:
                wanted = theirs(drawn)
            except Exception:  # it has its number of rows built in
                return None
            if all(map(_agree, ours(drawn), wanted)):
                return any(y.size for y in wanted)
        raise MismatchError("on drawn inputs it gives other results than roikit's node")


def _agree(ours: Any, theirs: Any) -> bool:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    allowed = _TOLERANCE * np.abs(theirs).max(initial=0) if theirs.dtype.kind == "f" else 0
    return bool(np.abs(ours - theirs).max(initial=0) <= allowed)


def _drawn_inputs(inputs: Sequence[Any], free_sizes: Sequence[int]) -> Samples:
    """Free sizes of one name are equal."""
    request, drawn = SampleRequest([], list(free_sizes), 16), {}
    named: dict[str, int] = {}
    for given in inputs:
        kind, sizes = given.type.tensor_type.elem_type, given.type.tensor_type.shape.dim
        shape = [size.dim_value or named.get(size.dim_param) for size in sizes]
        port = ModelInput(given.name, shape, onnx.helper.tensor_dtype_to_np_dtype(kind))
        drawn[given.name] = request.draw(port, np.random.default_rng(0))
        named |= {
            size.dim_param: own
            for size, own in zip(sizes, drawn[given.name].shape, strict=True)
            if size.dim_param
        }
    return drawn


def sample(model: Any, wanted: set[str], open: Open) -> Samples:
    """Runs as much of the model as gives those tensors."""
    nodes, names = needed_for(model.graph.node, wanted)
    weights = [tensor for tensor in model.graph.initializer if tensor.name in names]
    inputs = [x for x in model.graph.input if x.name in names - {own.name for own in weights}]
    outputs, errors = sorted(wanted - {x.name for x in inputs}), []
    try:
        session = open(_model_of(model, nodes, inputs, outputs, weights)) if outputs else None
        for free_sizes in _FREE_SIZES:
            drawn = _drawn_inputs(inputs, free_sizes)
            try:
                return drawn | dict(
                    zip(outputs, session.run(None, drawn) if session else [], strict=True)
                )
            except Exception as error:  # ONNX Runtime's errors share no other base
                errors.append(error)
    except Exception as error:
        errors.append(error)
    raise MismatchError(
        f"it could not be checked, as the model does not run: {_first_line(errors[0])}"
    )
