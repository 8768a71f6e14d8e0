"""torchvision's MultiScaleRoIAlign: for each level, RoiAlign of its boxes and a scatter."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .outline import Outline, Value, attributes_of, kind_of
from .stage import (
    ANY,
    Fusion,
    MismatchError,
    Pattern,
    Replacement,
    Samples,
    Stage,
    drawn_boxes,
    inputs_of,
    name_of,
    number,
    parts_of,
    readers_of,
    sides,
    take,
    values_from,
)


@Pattern
def _level(op: Any, earlier: Any, levels: Any, level: Any, rois: Any, x: Any) -> Any:
    """a level's pooling"""
    rows = op.NonZero(op.Equal(levels, level))
    own = op.Gather(rois, rows, _outputs=["own"])
    pooled = op.RoiAlign(x, take(op, own, 1, 5), take(op, own, 0), _outputs=["pooled"])
    return op.Scatter(earlier, rows, pooled)


@Pattern
def _choice(
    op: Any, areas: Any, usual_side: Any, usual_level: Any, finest: Any, coarsest: Any
) -> Any:
    """the choice of each box's level"""
    octaves = op.Div(op.Log(op.Div(op.Sqrt(areas), usual_side)), math.log(2))
    level = op.Floor(op.Add(op.Add(octaves, usual_level), 1e-6))
    return op.Sub(op.Min(op.Max(level, finest), coarsest), finest)


@Pattern
def _area(op: Any, boxes: Any) -> Any:
    """a box's area"""
    return op.Mul(*sides(op, boxes))


@Pattern
def _rois(op: Any, boxes: Any) -> Any:
    """the joining of boxes and their images"""
    return op.Concat(ANY, boxes)


def _is_level(value: Value) -> bool:
    return kind_of(value) == "Scatter" and kind_of(inputs_of(value)[2]) == "RoiAlign"


def _signs(outline: Outline) -> Iterator[Value]:
    for value in filter(_is_level, values_from(outline, "Scatter")):
        if not any(map(_is_level, readers_of(value, "Scatter"))):
            yield value


def _pooling_of(outline: Outline, level: dict[str, Value]) -> tuple[float, dict[str, Any]]:
    """Its scale, and its other attributes. The trial shows what one means that is left out."""
    given = attributes_of(outline.origin(level["pooled"]))
    rules = (
        given.get("mode", "avg"),
        given.get("coordinate_transformation_mode", "output_half_pixel"),
    )
    if rules != ("avg", "output_half_pixel"):
        raise MismatchError(f"a level's RoiAlign has the modes {' and '.join(rules)}")
    size = [given.get("output_height", 1), given.get("output_width", 1)]
    return given.get("spatial_scale", 1.0), {
        "output_size": size,
        "sampling_ratio": given.get("sampling_ratio", 0),
    }


def _read(outline: Outline, result: Value) -> Stage:
    levels = [_level(outline, result)]
    shared = {name: levels[0][name] for name in ("levels", "rois")}
    while not outline.is_zero(levels[0]["earlier"]):
        levels.insert(0, _level(outline, levels[0]["earlier"], **shared))
    if [number(level["level"], "level") for level in levels] != list(range(len(levels))):
        raise MismatchError("its levels are not in order")
    choice = _choice(outline, shared["levels"])
    boxes = [_area(outline, area)["boxes"] for area in parts_of(choice["areas"])]
    joined = _rois(outline, shared["rois"])["boxes"]
    if boxes != [joined] and boxes != parts_of(joined):
        raise MismatchError("it chooses levels by other boxes than it pools")
    finest, coarsest = (number(choice[name], f"{name} level") for name in ("finest", "coarsest"))
    # A pyramid may end with maps that no box can go to.
    used = levels[: int(coarsest - finest) + 1]
    scales, settings = zip(*(_pooling_of(outline, level) for level in used), strict=True)
    if list(scales) != [2.0**-k for k in np.arange(finest, coarsest + 1)]:
        raise MismatchError(f"its scales are {list(scales)}, for the levels {finest} to {coarsest}")
    if any(own != settings[0] for own in settings):
        raise MismatchError("its levels differ in their bins or samples")

    new = Replacement(name_of(outline, result))
    inputs = [
        outline.origin(used[0]["own"]).input[0],
        *(outline.origin(x["pooled"]).input[0] for x in used),
    ]
    attributes = settings[0] | {
        "scales": scales,
        "canonical_scale": number(choice["usual_side"], "canonical scale"),
        "canonical_level": number(choice["usual_level"], "canonical level"),
    }
    height, width = attributes["output_size"]
    [pooled] = new.run("MultiLevelRoiAlign", inputs, attributes, f"f32,0.0,1.1,{height},{width}")
    new.give(result.name, pooled)
    maps = [level["x"].name for level in used]

    def draw(samples: Samples, random: np.random.Generator, rows: int | None) -> Samples:
        picture = np.array(samples[inputs[1]].shape[2:]) / scales[0]
        drawn = {name: random.random(samples[name].shape, np.float32) for name in maps}
        for own in boxes:
            count = samples[own.name].size // 4 if rows is None else rows
            drawn[own.name] = drawn_boxes(random, count, *picture * 1.1)
        return drawn

    return Stage(
        new,
        [*maps, *(own.name for own in boxes)],
        draw,
        [x["pooled"].name for x in levels],
        inputs[1:2],
    )


FUSION = Fusion("MultiLevelRoiAlign", _signs, _read)
