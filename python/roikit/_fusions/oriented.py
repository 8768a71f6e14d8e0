"""Ultralytics' suppression of oriented boxes: a box's column of a ProbIoU matrix must be clear."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._onnx import onnx
from .outline import END, Outline, Value
from .stage import (
    Fusion,
    MismatchError,
    Pattern,
    Replacement,
    Samples,
    Stage,
    bound_of,
    is_within,
    name_of,
    number,
    rest,
    take,
    values_from,
)

_EPS = 1e-7
_STEPS_FROM_THE_COSINE = 10


def _covariance(op: Any, boxes: Any) -> tuple[Any, Any, Any]:
    variances = op.Div(op.Pow(take(op, boxes, 2, 4), 2), 12)
    columns = op.Concat(variances, rest(op, boxes, 4))
    along, across, angle = (take(op, columns, i) for i in range(3))
    cos, sin = op.Cos(angle), op.Sin(angle)
    cos2, sin2 = op.Pow(cos, 2), op.Pow(sin, 2)
    return (
        op.Add(op.Mul(along, cos2), op.Mul(across, sin2)),
        op.Add(op.Mul(along, sin2), op.Mul(across, cos2)),
        op.Mul(op.Mul(op.Sub(along, across), cos), sin),
    )


@Pattern
def _distance(op: Any, boxes: Any) -> Any:
    """its ProbIoU"""
    # In an outline, the boxes as rows and the boxes as columns are one value.
    centres = take(op, boxes, 0, 2, _outputs=["centres"])
    dx, dy = (op.Sub(own, own) for own in (take(op, centres, 0), take(op, centres, 1)))
    a, b, c = _covariance(op, boxes)
    xx, yy, xy = (op.Add(own, own) for own in (a, b, c))
    both = op.Sub(op.Mul(xx, yy), op.Pow(xy, 2))
    divisor, own = op.Add(both, _EPS), op.Max(op.Sub(op.Mul(a, b), op.Pow(c, 2)), 0)
    straight = op.Div(op.Add(op.Mul(xx, op.Pow(dy, 2)), op.Mul(yy, op.Pow(dx, 2))), divisor)
    slanted = op.Div(op.Mul(op.Mul(xy, dx), dy), divisor)
    unlike = op.Add(op.Div(both, op.Add(op.Mul(op.Sqrt(op.Mul(own, own)), 4), _EPS)), _EPS)
    return op.Add(op.Add(op.Mul(straight, 0.25), op.Mul(slanted, 0.5)), op.Mul(op.Log(unlike), 0.5))


@Pattern
def _suppression(op: Any, distance: Any, threshold: Any, order: Any) -> Any:
    """its suppression"""
    near = op.Exp(op.Neg(op.Min(op.Max(distance, _EPS), 100)))
    overlap = op.Sub(1, op.Sqrt(op.Add(op.Sub(1, near), _EPS)))
    rivals = op.ReduceSum(op.Greater(op.Trilu(overlap, 1), threshold))
    kept = op.Gather(order, op.NonZero(op.LessOrEqual(rivals, 0)), _outputs=["all_kept"])
    return op.Take(kept, start=0, step=1)


def _signs(outline: Outline) -> Iterator[Value]:
    return (x for x in values_from(outline, "Log") if is_within(x, _STEPS_FROM_THE_COSINE, "Cos"))


def _kept_after(logarithm: Value) -> Value:
    """From there on each step has one reader, up to the cut to the best."""
    value = logarithm
    while len(readers := [node.outputs[0] for node in value.consumers()]) == 1:
        [value] = readers
        if value.producer().op_type == "Take":
            return value
    raise MismatchError("its overlaps do not go straight to one cut to the best")


def _read(outline: Outline, logarithm: Value) -> Stage:
    kept = _kept_after(logarithm)
    found = _suppression(outline, kept)
    distance = _distance(outline, found["distance"])
    source = distance["boxes"].name

    new = Replacement(name_of(outline, kept))
    boxes = outline.origin(distance["centres"]).input[0]
    # The boxes are ranked already, and with equal scores they stay so.
    head = new.add("Pad", new.add("Slice", boxes, [0], [4], [1]), [0, 0, 0, 1], np.float32(1))
    rows = new.add("Concat", head, new.add("Slice", boxes, [4], [END], [1]), axis=1)
    most = bound_of(kept, "stop")
    attributes = {
        "dialect": "ultralytics",
        "format": "yolov8_transposed",
        "nc": 1,
        "rotated": 1,
        "rows": 1,
    }
    attributes |= {
        "iou_thres": number(found["threshold"], "threshold"),
        "max_det": most,
        "max_nms": END,
    }
    prediction = new.add("Reshape", rows, [1, -1, 6])
    count, _, places = new.run(
        "SelectDetections", [prediction], attributes, f"i32,1,1 f32,1,{most},7 i32,1,{most}"
    )
    end = new.add("Reshape", new.add("Cast", count, to=onnx.TensorProto.INT64), [1])
    places = new.add("Slice", new.add("Reshape", places, [-1]), [0], end, [0])
    new.give(
        kept.name, new.add("Gather", outline.origin(found["all_kept"]).input[0], places, axis=0)
    )

    def draw(samples: Samples, random: np.random.Generator, _rows: int | None) -> Samples:
        shape = samples[source].shape
        # So crowded that about half are suppressed.
        extent = np.sqrt(samples[source].size) / 8
        drawn = random.uniform(
            [0, 0, 0.5, 0.5, -3], [extent, extent, 2, 2, 3], (samples[source].size // 5, 5)
        )
        return {source: drawn.astype(np.float32).reshape(shape)}

    return Stage(new, [source], draw, [logarithm.name])


FUSION = Fusion("SelectDetections", _signs, _read)
