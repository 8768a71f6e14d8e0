"""The last step of torchvision's SSD and R-CNNs, from logits and deltas to an image's results."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._onnx import onnx
from .outline import END, Outline, Value, attributes_of, kind_of, numbers_of
from .stage import (
    ANY,
    Fusion,
    MismatchError,
    Pattern,
    Replacement,
    Samples,
    Stage,
    bound_of,
    drawn_boxes,
    inputs_of,
    is_within,
    name_of,
    number,
    parts_of,
    readers_of,
    rest,
    sampled,
    sides,
    take,
    values_from,
    variables_among,
)

_RESULTS = ("boxes", "scores", "labels")
_SHAPES = "f32,?,4 f32,? i32,?"
"""OpenVINO's CPU plugin narrows i64 everywhere but in an extension, so the types would clash."""
_SSD_WEIGHTS = [10, 10, 5, 5]
_STEPS_FROM_THE_SOFTMAX = 8
"""At most, to the scores that are suppressed."""


@Pattern
def _suppression(
    op: Any, boxes: Any, scores: Any, labels: Any, limit: Any, threshold: Any, none: Any
) -> Any:
    """its suppression"""
    # Each class's boxes are moved past those of the one before.
    apart = op.Add(boxes, op.Mul(labels, op.Add(op.ReduceMax(boxes), 1)))
    kept = take(op, op.NonMaxSuppression(apart, scores, limit, threshold), 2)
    is_empty = op.Equal(op.ReduceProd(op.Shape(boxes)), 0)
    return op.Take(op.If(is_empty, none, kept, _outputs=["all_kept"]), start=0, step=1)


@Pattern
def _clipping(op: Any, boxes: Any, width: Any, height: Any) -> Any:
    """its clipping"""
    limits = enumerate((width, height))
    return op.Concat(*(op.Min(op.Max(rest(op, boxes, axis, 2), 0), most) for axis, most in limits))


@Pattern
def _decoding(op: Any, anchors: Any, deltas: Any, x: Any, y: Any, w: Any, h: Any) -> Any:
    """its decoding of boxes"""
    centres, halves = [], []
    for axis, (side, of_centre, of_size) in enumerate(
        zip(sides(op, anchors), (x, y), (w, h), strict=True)
    ):
        start = take(op, anchors, axis, _outputs=[f"anchor_{axis}"])
        shift = op.Div(rest(op, deltas, axis, 4, _outputs=[f"delta_{axis}"]), of_centre)
        centres.append(op.Add(op.Mul(shift, side), op.Add(start, op.Mul(side, 0.5))))
        growth = op.Min(op.Div(rest(op, deltas, axis + 2, 4), of_size), math.log(1000 / 16))
        halves.append(op.Mul(op.Mul(op.Exp(growth), side), 0.5))
    return op.Concat(*map(op.Sub, centres, halves), *map(op.Add, centres, halves))


@Pattern
def _ssd_class(op: Any, boxes: Any, scores: Any, threshold: Any, most: Any) -> Any:
    """a class's choice of candidates"""
    own = op.Take(scores, step=1, _outputs=["own"])
    passing = op.NonZero(op.Greater(own, threshold))
    candidates = op.Gather(own, passing)
    count = op.ReduceMin(op.Concat(most, take(op, op.Shape(candidates), 0)))
    _, order = op.TopK(candidates, count, _outputs=["best", "order"])
    return op.Gather(op.Gather(boxes, passing), order)


@Pattern
def _rcnn_boxes(op: Any, boxes: Any, scores: Any, threshold: Any) -> Any:
    """its choice of candidates"""
    passing = op.NonZero(op.Greater(rest(op, scores, 1), threshold), _outputs=["passing"])
    candidates = op.Gather(rest(op, boxes, 1), passing)
    are_large = op.And(*(op.GreaterOrEqual(side, 0.01) for side in sides(op, candidates)))
    return op.Gather(candidates, op.NonZero(are_large, _outputs=["large"]))


@Pattern
def _rcnn_column(op: Any, all: Any, passing: Any, large: Any) -> Any:
    """its choice of scores and labels"""
    return op.Gather(op.Gather(rest(op, all, 1), passing), large)


@Pattern
def _classes(op: Any) -> Any:
    """its numbering of classes"""
    return op.Range(0, ANY, 1)


@Pattern
def _softmax(op: Any, logits: Any) -> Any:
    """its softmax"""
    return op.Softmax(logits)


def _signs(outline: Outline, of_ssd: bool) -> Iterator[Value]:
    for value in values_from(outline, "NonMaxSuppression"):
        scores = inputs_of(value)[1]
        if is_within(scores, _STEPS_FROM_THE_SOFTMAX, "Softmax") and of_ssd == is_within(
            scores, 2, "TopK"
        ):
            yield value


def _kept_by(
    outline: Outline, suppression: Value
) -> tuple[Value, dict[str, Value], dict[str, Any]]:
    """The indices of the detections, the parts of their suppression, and its attributes."""
    kept = suppression
    for kind in ("Take", "If", "Take"):
        if len(readers := readers_of(kept, kind)) != 1:
            raise MismatchError("its suppression is not followed by one cut to the best")
        [kept] = readers
    found = _suppression(outline, kept)
    is_plain = not attributes_of(outline.origin(suppression)).get("center_point_box")
    if (
        not is_plain
        or number(found["limit"], "limit") < END
        or np.size(numbers_of(found["none"])) > 0
    ):
        raise MismatchError("its suppression has a limit or a rule of its own")
    threshold = number(found["threshold"], "IoU threshold")
    return kept, found, {"nms_thresh": threshold, "detections_per_img": bound_of(kept, "stop")}


def _give(new: Replacement, outputs: list[str], kept: Value, found: dict[str, Value]) -> None:
    outputs[-1] = new.add("Cast", outputs[-1], to=onnx.TensorProto.INT64)
    for result in readers_of(kept, "Gather"):
        for name, own in zip(_RESULTS, outputs, strict=True):
            if inputs_of(result) == [found[name], kept]:
                new.give(result.name, own)


def _of_one_image(outline: Outline, value: Value) -> tuple[Value, Any]:
    """What its rows are cut from, and their start and stop, or None if it has all."""
    if kind_of(value) == "Slice":
        return inputs_of(value)[0], list(outline.origin(value).input[1:3])
    if kind_of(value) == "Take" and bound_of(value, "step") == 1:
        return inputs_of(value)[0], [[bound_of(value, name)] for name in ("start", "stop")]
    return value, None


def _cut(new: Replacement, name: str, bounds: Any) -> str:
    return name if bounds is None else new.add("Slice", name, *bounds, [0])


def _weights(decoding: dict[str, Value]) -> list[float]:
    return [number(decoding[name], "weight of a delta") for name in "xywh"]


def _image_size(new: Replacement, clipping: dict[str, Value]) -> str:
    return new.vector([clipping["height"], clipping["width"]], onnx.TensorProto.FLOAT)


def _drawn_logits(random: np.random.Generator, shape: tuple[int, ...], rows: int | None) -> Any:
    """Many scores pass their threshold or, where no rows are asked for, none."""
    logits = 2 * random.standard_normal(shape, np.float32)
    logits[..., 0] += 100 if rows == 0 else 2
    return logits


def _read_ssd(outline: Outline, suppression: Value) -> Stage:
    kept, found, attributes = _kept_by(outline, suppression)
    parts = [parts_of(found[name]) for name in _RESULTS]
    first = _ssd_class(outline, parts[0][0])
    shared = {name: first[name] for name in ("boxes", "scores", "threshold", "most")}
    if len(set(map(len, parts))) > 1:
        raise MismatchError("its boxes, scores and labels are of different classes")
    for label, (boxes, scores, labels) in enumerate(zip(*parts, strict=True), 1):
        own = _ssd_class(outline, boxes, best=scores, **shared)["own"]
        if (bound_of(own, "start"), bound_of(own, "stop"), number(labels, "label")) != (
            label,
            label + 1,
            label,
        ):
            raise MismatchError(f"its class {label} has other scores, or another label")
    clipping = _clipping(outline, shared["boxes"])
    decoding = _decoding(outline, clipping["boxes"])
    if _weights(decoding) != _SSD_WEIGHTS:
        raise MismatchError(f"its deltas have the weights {_weights(decoding)}, and not SSD's")
    scores, image = _of_one_image(outline, shared["scores"])
    logits, deltas = _softmax(outline, scores)["logits"].name, decoding["deltas"].name

    new = Replacement(name_of(outline, kept))
    classes, all_logits = len(parts[0]) + 1, outline.origin(scores).input[0]

    def as_map(name: str, channels: int) -> str:
        """Of one column, with one anchor in a cell."""
        planes = new.add("Transpose", new.add("Reshape", name, [-1, channels]), perm=[1, 0])
        return new.add("Reshape", planes, [1, channels, -1, 1])

    inputs = [_image_size(new, clipping), outline.origin(decoding["anchor_0"]).input[0]]
    inputs += [
        as_map(_cut(new, all_logits, image), classes),
        as_map(outline.origin(decoding["delta_0"]).input[0], 4),
    ]
    attributes = {
        "model": "ssd",
        "score_thresh": number(shared["threshold"], "score threshold"),
    } | attributes
    attributes["topk_candidates"] = number(shared["most"], "number of candidates")
    _give(new, new.run("DenseDetections", inputs, attributes, _SHAPES), kept, found)

    def draw(samples: Samples, random: np.random.Generator, rows: int | None) -> Samples:
        shape = samples[all_logits].shape
        if shape[-1] != classes:
            raise MismatchError(f"it looks at {classes} of its {shape[-1]} classes")
        return {
            logits: _drawn_logits(random, shape, rows).reshape(samples[logits].shape),
            deltas: random.standard_normal(samples[deltas].shape, np.float32),
        }

    return Stage(new, [logits, deltas], draw, [found["all_kept"].name], [all_logits])


def _check_numbering(outline: Outline, labels: Value) -> None:
    if (table := numbers_of(labels)) is None:
        _classes(outline, labels)
    elif table.tolist() != list(range(table.size)):
        raise MismatchError("it has labels of its own")


def _read_rcnn(outline: Outline, suppression: Value) -> Stage:
    kept, found, attributes = _kept_by(outline, suppression)
    choice = _rcnn_boxes(outline, found["boxes"])
    rows = {name: choice[name] for name in ("passing", "large")}
    _rcnn_column(outline, found["scores"], all=choice["scores"], **rows)
    _check_numbering(outline, _rcnn_column(outline, found["labels"], **rows)["all"])
    clipping = _clipping(outline, choice["boxes"])
    decoded, bounds = _of_one_image(outline, clipping["boxes"])
    scores, bounds_of_scores = _of_one_image(outline, choice["scores"])
    decoding = _decoding(outline, decoded)
    logits, deltas = _softmax(outline, scores)["logits"].name, decoding["deltas"].name
    proposals = [part.name for part in parts_of(decoding["anchors"])]

    new = Replacement(name_of(outline, kept))
    boxes = _cut(new, outline.origin(decoding["anchor_0"]).input[0], bounds)
    inputs = [
        _cut(new, outline.origin(scores).input[0], bounds_of_scores),
        _cut(new, deltas, bounds),
        new.add("Pad", boxes, [0, 1, 0, 0]),  # all are on image 0
        new.add("Reshape", _image_size(new, clipping), [1, 2]),
    ]
    attributes |= {
        "score_thresh": number(choice["threshold"], "score threshold"),
        "bbox_reg_weights": _weights(decoding),
    }
    _give(new, new.run("RoiDetections", inputs, attributes, _SHAPES), kept, found)

    def draw(samples: Samples, random: np.random.Generator, rows: int | None) -> Samples:
        picture = [sampled(samples, clipping[name]) for name in ("height", "width")]
        drawn = {
            name: drawn_boxes(random, rows or len(samples[name]), *picture) for name in proposals
        }
        total = sum(map(len, drawn.values()))
        return drawn | {
            logits: _drawn_logits(random, (total, *samples[logits].shape[1:]), rows),
            deltas: random.standard_normal((total, *samples[deltas].shape[1:]), np.float32),
        }

    sizes = variables_among(clipping["height"], clipping["width"])
    return Stage(new, [logits, deltas, *proposals], draw, [found["all_kept"].name], sizes)


SSD = Fusion("DenseDetections", lambda outline: _signs(outline, True), _read_ssd)
R_CNN = Fusion("RoiDetections", lambda outline: _signs(outline, False), _read_rcnn)
