"""Finds a model's stages, checks each replacement, and changes the model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._onnxruntime_sessions import opener
from . import attention, detections, oriented, pasting, pooling, trial
from .graphs import needed_for, with_nodes
from .outline import Outline
from .stage import MismatchError, Replacement, Stage, name_of

Left = tuple[str, str, str]
"""As in a Report."""

_FUSIONS = (
    pooling.FUSION,
    detections.R_CNN,
    detections.SSD,
    pasting.FUSION,
    oriented.FUSION,
    attention.FUSION,
)


def _require_worthwhile(model: Any, outline: Outline, stage: Stage) -> None:
    new = stage.replacement
    if not new.results or not all(name in outline.makers for name in new.results):
        raise MismatchError("its results are not tensors of the main graph")
    changed = with_nodes(model.graph.node, new.nodes, new.results)
    needed = needed_for(changed, (output.name for output in model.graph.output))[1]
    if used := needed.intersection(stage.inner).difference(new.results):
        raise MismatchError(f"the model also reads {min(used)}, from within it")


def _stages_of(model: Any, outline: Outline, left: list[Left]) -> Iterator[tuple[str, Stage]]:
    for fusion in _FUSIONS:
        for sign in fusion.signs(outline):
            try:
                stage = fusion.read(outline, sign)
                _require_worthwhile(model, outline, stage)
            except MismatchError as reason:
                left.append((fusion.op, name_of(outline, sign), str(reason)))
            else:
                yield fusion.op, stage


def _put_in(model: Any, replacements: list[Replacement]) -> None:
    """It drops just what the stages alone needed, so the rest of the model stays as it is."""
    graph, nodes = model.graph, list(model.graph.node)
    outputs = [output.name for output in graph.output]
    used_before = needed_for(nodes, outputs)[1]
    for new in replacements:
        nodes = with_nodes(nodes, new.nodes, new.results)
    idle = [
        name for node in graph.node if used_before.isdisjoint(node.output) for name in node.output
    ]
    kept, used = needed_for(nodes, [*outputs, *idle])
    copies = [type(node).FromString(node.SerializeToString()) for node in kept]
    del graph.node[:]
    graph.node.extend(copies)
    gone = used_before - used - {given.name for given in graph.input}
    for entries in (graph.initializer, graph.value_info):
        for place in reversed(range(len(entries))):
            if entries[place].name in gone:
                del entries[place]


def fuse(model: Any, weights_folder: str | None) -> tuple[list[Replacement], list[Left]]:
    """Changes an `onnx.ModelProto`. Returns what it has put in, and the near matches."""
    left: list[Left] = []
    try:
        found = list(_stages_of(model, Outline(model, weights_folder), left))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        # Such as an Add with one input. The engine has the better message for that.
        return [], [("all", "stages", f"a node is not as ONNX defines it: {error!r}")]
    stages = [(op, stage, trial.Trial(model, stage)) for op, stage in found]
    open = opener(weights_folder)
    if not stages:
        return [], left
    try:
        samples = trial.sample(model, set().union(*(own.wanted() for *_, own in stages)), open)
    except MismatchError as reason:
        return [], [*left, *((op, stage.replacement.name, str(reason)) for op, stage, _ in stages)]
    passed = []
    for op, stage, own in stages:
        try:
            own.check(samples, open)
        except MismatchError as reason:
            left.append((op, stage.replacement.name, str(reason)))
        else:
            passed.append(stage.replacement)
    if passed:
        _put_in(model, passed)
    return passed, left
