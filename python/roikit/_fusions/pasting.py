"""torchvision's `paste_masks_in_image`: a Loop that resizes each mask, and then pads it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._onnx import onnx
from .outline import Outline, Value, attributes_of, numbers_of
from .stage import (
    ANY,
    Fusion,
    MismatchError,
    Pattern,
    Replacement,
    Samples,
    Stage,
    drawn_boxes,
    either,
    inputs_of,
    is_within,
    name_of,
    sampled,
    sides,
    take,
    values_from,
    variables_among,
)

_STEPS_FROM_THE_RESIZE = 12


@Pattern
def _loop(op: Any, padded: Any, boxes: Any, height: Any, width: Any) -> Any:
    """its pasting of a mask"""
    turn = op.Turn()
    box = op.Gather(boxes, turn)
    firsts, lasts = [take(op, box, 1), take(op, box, 0)], [take(op, box, 3), take(op, box, 2)]
    lengths = (op.Add(op.Sub(last, first), 1) for first, last in zip(firsts, lasts, strict=True))
    sizes = [op.ReduceMax(op.Concat(length, 1)) for length in lengths]
    shape = either([op.Concat(ANY, op.Concat(*sizes)), op.Concat(ANY, *sizes)])
    resized = op.Resize(take(op, op.Gather(padded, turn), 0), ANY, ANY, shape, _outputs=["resized"])
    mask = take(op, take(op, resized, 0), 0)
    for first, last, side in zip(firsts, lasts, (height, width), strict=True):
        start = op.ReduceMax(op.Concat(first, 0))
        stop = op.ReduceMin(op.Concat(op.Add(last, 1), side))
        mask = op.Slice(mask, op.Sub(start, first), op.Sub(stop, first))
    for side in (height, width):
        mask = either(
            [
                op.Slice(op.Concat(0, mask, 0), 0, side),
                op.Take(op.Concat(0, mask, 0), start=0, step=1),
            ]
        )
    return op.Loop(ANY, 1, ANY, 1, op.Concat(op.Carried(), mask))


@Pattern
def _growing(op: Any, boxes: Any, growth: Any) -> Any:
    """its growing of the boxes"""
    ends = [take(op, boxes, 2, _outputs=["right"]), take(op, boxes, 3)]
    centres = [op.Mul(op.Add(end, take(op, boxes, axis)), 0.5) for axis, end in enumerate(ends)]
    halves = [op.Mul(op.Mul(side, 0.5), growth) for side in sides(op, boxes)]
    return op.Concat(*map(op.Sub, centres, halves), *map(op.Add, centres, halves))


@Pattern
def _padding(op: Any, masks: Any, widths: Any) -> Any:
    """its padding of the masks"""
    return op.Pad(masks, widths, _allow_other_inputs=True)


def _signs(outline: Outline) -> Iterator[Value]:
    for loop in values_from(outline, "Loop"):
        results = inputs_of(loop)[-1]
        if len(loop.producer().outputs) == 1 and is_within(
            results, _STEPS_FROM_THE_RESIZE, "Resize"
        ):
            yield loop


def _read(outline: Outline, loop: Value) -> Stage:
    found = _loop(outline, loop)
    rules = attributes_of(outline.origin(found["resized"]))
    modes = rules.get("mode"), rules.get("coordinate_transformation_mode", "half_pixel")
    if modes != ("linear", "half_pixel") or rules.get("antialias"):
        raise MismatchError(f"its Resize has the modes {modes[0]} and {modes[1]}, or antialiases")
    growing, padding = _growing(outline, found["boxes"]), _padding(outline, found["padded"])
    if (widths := numbers_of(padding["widths"])) is None:
        raise MismatchError("its padding is not a constant")
    border, size = int(widths.max()), [found["height"], found["width"]]

    new = Replacement(name_of(outline, loop))
    inputs = [outline.origin(value).input[0] for value in (found["padded"], growing["right"])]
    inputs.append(new.vector(size, onnx.TensorProto.INT64))
    [pasted] = new.run("PasteMasks", inputs, {"padding": border}, "f32,0.0,1,?,?")
    # The Loop lacks the axis of one channel. To take that away and add it again would copy all.
    readers = outline.readers.get(loop.name, [])
    if [node.op_type for node in readers] == ["Unsqueeze"]:
        new.give(readers[0].output[0], pasted)
    else:
        new.give(loop.name, new.add("Gather", pasted, np.array(0), axis=1))
    masks, boxes = padding["masks"].name, growing["boxes"].name

    def draw(samples: Samples, random: np.random.Generator, rows: int | None) -> Samples:
        side = samples[masks].shape[-1]
        if sampled(samples, growing["growth"]) != np.float32((side + 2 * border) / side):
            raise MismatchError("its boxes do not grow as its padding grows the masks")
        rows = len(samples[masks]) if rows is None else rows
        return {
            masks: random.random((rows, *samples[masks].shape[1:]), np.float32),
            boxes: drawn_boxes(random, rows, *(sampled(samples, own) for own in size)),
        }

    return Stage(new, [masks, boxes], draw, [loop.name], variables_among(*size, growing["growth"]))


FUSION = Fusion("PasteMasks", _signs, _read)
