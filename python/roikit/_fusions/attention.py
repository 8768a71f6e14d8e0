"""Deformable attention: a GridSample for each level, and then the weighted sum."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._onnx import onnx
from .outline import Outline, Value, attributes_of, kind_of
from .stage import (
    ANY,
    Fusion,
    MismatchError,
    Pattern,
    Replacement,
    Samples,
    Stage,
    bound_of,
    either,
    inputs_of,
    is_within,
    name_of,
    readers_of,
    values_from,
)


@Pattern
def _sum(op: Any, samples: Any, weights: Any) -> Any:
    """its weighted sum"""
    return op.Transpose(op.ReduceSum(op.Mul(samples, op.Transpose(weights, _outputs=["by_head"]))))


@Pattern
def _level(op: Any, value: Any, locations: Any) -> Any:
    """a level's sampling"""

    def part(x: Any) -> Any:
        return either([op.Take(x, step=1), op.Slice(x, ANY, ANY)])

    pixels = either([op.Transpose(part(value)), part(op.Transpose(value))])
    grids = op.Sub(op.Mul(locations, 2, _outputs=["doubled"]), 1)
    points = either(
        [
            op.Transpose(op.Take(grids, step=1, _outputs=["points"])),
            op.Take(op.Transpose(grids), step=1, _outputs=["points"]),
        ]
    )
    return op.GridSample(pixels, points)


def _signs(outline: Outline) -> Iterator[Value]:
    return (x for x in values_from(outline, "ReduceSum") if is_within(x, 4, "GridSample"))


def _size_of(outline: Outline, new: Replacement, sampled: Value) -> str:
    """A level's height and width, which a Reshape gives its map."""
    reshape = outline.makers.get(outline.origin(sampled).input[0])
    if reshape is None or reshape.op_type != "Reshape":
        raise MismatchError("a level's map does not come from a Reshape")
    return new.add("Slice", reshape.input[1], [2], [4], [0])


def _after(result: Value, source: Value) -> Value:
    """The first step on the way from one to the other, along first inputs."""
    while inputs_of(result)[0] is not source:
        result = inputs_of(result)[0]
    return result


def _read_as(outline: Outline, value: Value, reader: Value) -> str:
    """The model's tensor in whose shape that step reads it."""
    return str(next(x for x in outline.origin(reader).input if outline.stands_for(x, value)))


def _read(outline: Outline, total: Value) -> Stage:
    if len(results := readers_of(total, "Transpose")) != 1:
        raise MismatchError("its sum is not turned into rows of queries")
    found = _sum(outline, results[0])
    sampled = (
        inputs_of(found["samples"]) if kind_of(found["samples"]) == "Concat" else [found["samples"]]
    )
    first = _level(outline, sampled[0])
    levels = [
        _level(outline, x, value=first["value"], locations=first["locations"]) for x in sampled
    ]
    for rules in (attributes_of(outline.origin(x)) for x in sampled):
        is_linear = rules.get("mode", "linear") in ("linear", "bilinear")
        if (
            not is_linear
            or rules.get("padding_mode", "zeros") != "zeros"
            or rules.get("align_corners")
        ):
            raise MismatchError(f"a level's GridSample has {rules}")
    # A level takes its points from an axis of points, or one place on an axis of levels.
    points = [bound_of(x["points"], "stop") - bound_of(x["points"], "start") for x in levels]

    new = Replacement(name_of(outline, results[0]))
    sizes = new.add("Concat", *(_size_of(outline, new, x) for x in sampled), axis=0)
    locations = _read_as(outline, first["locations"], first["doubled"])
    inputs = [
        _read_as(outline, first["value"], _after(sampled[0], first["value"])),
        new.add("Reshape", sizes, [-1, 2]),
        # The older exporter makes them f64, for no reason of the model's.
        new.add("Reshape", new.add("Cast", locations, to=onnx.TensorProto.FLOAT), [0, 0, 0, -1, 2]),
        new.add("Reshape", outline.origin(found["by_head"]).input[0], [0, 0, 0, -1]),
    ]
    attributes: dict[str, Any] = {"dialect": "rtdetr", "nan_from": "weights_and_locations"}
    if len(set(points)) > 1:
        attributes["num_points_list"] = points
    [attended] = new.run("DeformableAttention", inputs, attributes, "f32,0.0,2.1,0.2*0.3")
    new.give(results[0].name, attended)
    ranges = {
        first["value"].name: (-1, 1),
        first["locations"].name: (-0.2, 1.2),
        found["weights"].name: (0, 0.2),
    }

    def draw(samples: Samples, random: np.random.Generator, _rows: int | None) -> Samples:
        return {
            name: random.uniform(*own, samples[name].shape).astype(samples[name].dtype)
            for name, own in ranges.items()
        }

    return Stage(new, list(ranges), draw, [x.name for x in sampled])


FUSION = Fusion("DeformableAttention", _signs, _read)
