"""From an exported YOLO's raw outputs to detections on the picture, in one call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, library_of
from ._masks import Size, prototype_masks, scale_coordinates
from ._selection import select_detections

_TASKS = ("detect", "segment", "pose", "obb")
_END_TO_END_COLUMNS = 6
_COCO_KEYPOINTS = (17, 3)


class Detections(NamedTuple):
    """Those of one picture, best first and in its own coordinates."""

    boxes: Array
    """`[K, 4]` of corners. Oriented ones are `[K, 5]`: centre, size and radians."""
    scores: Array
    classes: Array
    masks: Any = None
    """`[K, H, W]` in u8, or as `mask_output` says."""
    keypoints: Array | None = None
    """`[K, points, 2 or 3]`."""


def _sizes_of(image_sizes: Size | Sequence[Size], images: int) -> list[Any]:
    sizes = library_of(image_sizes).to_numpy(image_sizes)
    if sizes.shape not in ((2,), (images, 2)):
        raise ValueError(
            f"image_sizes has shape {list(sizes.shape)}; must be a height and a width, or"
            f" [{images}, 2] with those of each picture"
        )
    return list(np.broadcast_to(sizes, (images, 2)))


def _rules_for(shape: Sequence[int], extras: int, given: dict[str, Any]) -> dict[str, Any]:
    """The attributes, with the format and the number of classes that follow from the shape."""
    if len(shape) != 3:
        raise ValueError(f"the first output has shape {list(shape)}; must have three axes")
    form = str(given.get("format", "end2end" if given.get("end2end") else "auto")).lower()
    if form == "auto" and shape[1] < shape[2] != _END_TO_END_COLUMNS + extras:
        form = "yolov8"
    leading = {"yolov8": 4, "yolov8_transposed": 4, "yolov5": 5, "end2end": _END_TO_END_COLUMNS}
    if form not in leading:
        raise ValueError(
            f"the first output has shape {list(shape)}, and format is {form}; it must then be one"
            f" of {', '.join(leading)}"
        )
    classes = shape[1 if form == "yolov8" else 2] - leading[form] - extras
    if form == "end2end" and classes == 0:
        return {"nc": 2**24} | given | {"format": form}  # all that f32 can name
    if form == "end2end" or classes < 1 or given.get("nc", classes) != classes:
        raise ValueError(
            f"the first output has shape {list(shape)}; in format {form} that does not fit"
            f" {given.get('nc', 'some')} classes and the task's {extras} further columns"
        )
    return given | {"format": form, "nc": classes}


def decode_yolo(
    outputs: Array | Sequence[Array],
    task: str,
    input_size: Size,
    image_sizes: Size | Sequence[Size],
    *,
    kpt_shape: Sequence[int] = _COCO_KEYPOINTS,
    mask_output: str = "full",
    **attributes: Any,
) -> list[Detections]:
    """Gives each picture's detections, with the letterbox undone.

    Args:
        outputs: The model's, as the engine returns them.
        task: `detect`, `segment`, `pose` or `obb`.
        input_size: The height and width of the network's input.
        image_sizes: Those of the picture before its letterbox, or a pair for each of a batch.
        kpt_shape: A pose model's number of keypoints, and 2 or 3 for the numbers of each.
        mask_output: `full`, `cropped` or `rle`, as in `prototype_masks`.
        attributes: Those of `select_detections`, such as `conf_thres` and `format`.
    """
    if (task := str(task).lower()) not in _TASKS:
        raise ValueError(f"task is {task}; must be one of {', '.join(_TASKS)}")
    if len(kpt_shape) != 2 or kpt_shape[0] < 1 or kpt_shape[1] not in (2, 3):
        raise ValueError(f"kpt_shape is {kpt_shape}; must be a number of keypoints, and 2 or 3")
    given: list[Array] = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if [len(x.shape) for x in given] == [4, 3]:  # some engines give the prototypes first
        given.reverse()
    if [len(x.shape) for x in given[1:]] != ([4] if task == "segment" else []) or not given:
        wanted = "the boxes' output and the prototypes" if task == "segment" else "one output"
        raise ValueError(f"outputs has {[list(x.shape) for x in given]}; {task} needs {wanted}")
    prediction, *protos = given
    columns = {"detect": 0, "pose": kpt_shape[0] * kpt_shape[1], "obb": 1}
    extras = protos[0].shape[1] if protos else columns[task]
    rules = _rules_for(prediction.shape, extras, {"rotated": task == "obb"} | attributes)
    counts, *rows = select_detections(prediction, **rules)
    found = []
    for image, size in enumerate(_sizes_of(image_sizes, len(counts))):
        boxes, scores, classes, _, more = (x[image, : int(counts[image, 0])] for x in rows)
        boxes = scale_coordinates(boxes, input_size, size, "xywh" if task == "obb" else "xyxy")
        masks = keypoints = None
        if task == "obb":
            boxes = library_of(boxes).xp.concatenate([boxes, more], 1)
        elif task == "pose":
            keypoints = scale_coordinates(more, input_size, size, "xyv"[: kpt_shape[1]])
            keypoints = keypoints.reshape(len(boxes), *kpt_shape)
        elif task == "segment":
            own = protos[0][image]
            masks = prototype_masks(own, more, boxes, size, native=True, output=mask_output)
        found.append(Detections(boxes, scores, classes, masks, keypoints))
    return found
