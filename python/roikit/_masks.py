"""Masks and keypoints as functions. A size is a height and a width.

Each function that makes masks takes `output`. With `full` they are as large as the picture. With
`cropped` it returns a list of masks, and the corners `[R, 4]` of their windows. With `rle` it
returns a list of COCO's run lengths, as `pycocotools` and its result files take them.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ._arrays import Array, library_of
from ._dialects import node_for
from ._nodes import Node
from ._nodes import run_as_the_engine as _run

Size = Array | Sequence[int]


def _stretches(lengths: Array) -> list[slice]:
    ends = itertools.accumulate(lengths.tolist(), initial=0)
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def _paint(node: Node, inputs: tuple[Array, ...], size: Size) -> Any:
    """`size` is that of the masks that come out."""
    if len(node.output_names) == 1:
        return _run(node, inputs)
    joined, beside = _run(node, inputs)
    library = library_of(joined)
    numbers = library.to_numpy(beside)
    if node.output_names[0] == "text":
        text = library.to_numpy(joined).tobytes().decode("ascii")
        sides = library_of(size).to_numpy(size).astype(int).tolist()
        return [{"size": list(sides), "counts": text[own]} for own in _stretches(numbers)]
    shapes = numbers[:, [3, 2]] - numbers[:, [1, 0]]
    places = zip(_stretches(shapes.prod(1)), shapes.tolist(), strict=True)
    return [joined[own].reshape(shape) for own, shape in places], beside


def paste_masks(
    masks: Array, boxes: Array, image_size: Size, *, dialect: str = "torchvision", **attributes: Any
) -> Any:
    """Resizes each of `masks [R, h, w]` into its box on a picture, as Mask R-CNN does.

    `torchvision` gives probabilities `[R, 1, H, W]`, unless it has a `threshold`. `detectron2`
    gives `[R, H, W]` of true and false.
    """
    node = node_for("PasteMasks", dialect, attributes)
    return _paint(node, (masks, boxes, image_size), image_size)


def prototype_masks(
    protos: Array,
    coefficients: Array,
    boxes: Array,
    image_size: Size,
    upsample: bool = False,
    *,
    native: bool = False,
    dialect: str = "ultralytics",
    **attributes: Any,
) -> Any:
    """A YOLO's masks in u8, from `protos [C, h, w]` and each box's `coefficients [R, C]`.

    They are `[R, h, w]`, or with `upsample` of `image_size`, which is that of the network's input.
    With `native`, the size and the boxes are those of the picture before its letterbox.
    """
    node = node_for(
        "PrototypeMasks", dialect, {"upsample": upsample, "native": native} | attributes
    )
    size = image_size if upsample or native else library_of(protos).native(protos).shape[-2:]
    return _paint(node, (protos, coefficients, boxes, image_size), size)


def scale_masks(
    masks: Array,
    image_size: Size,
    content: Array | Sequence[int] | None = None,
    *,
    dialect: str = "ultralytics",
    **attributes: Any,
) -> Any:
    """Cuts the letterbox off `masks [R, h, w]`, and resizes them to the picture.

    `content` has the corners of the picture on the masks, if it does not lie in their middle. At
    the masks' own size, `output="rle"` just encodes them.
    """
    inputs = (masks, image_size, *(() if content is None else (content,)))
    return _paint(node_for("ScaleMasks", dialect, attributes), inputs, image_size)


def scale_coordinates(
    coordinates: Array,
    input_size: Size,
    image_size: Size,
    format: str = "xyxy",
    *,
    dialect: str = "ultralytics",
) -> Array:
    """Moves rows of coordinates from a network's letterboxed input onto the picture.

    `format` is `xyxy` or `xywh` for boxes, and `xy` or `xyv` for rows of keypoints.
    """
    node = node_for("ScaleCoordinates", dialect, {"format": format})
    return _run(node, (coordinates, input_size, image_size))


def mask_iou(
    masks1: Array, masks2: Array, eps: float = 1e-7, *, dialect: str = "ultralytics"
) -> Array:
    """The overlap `[A, B]` of each of `masks1 [A, H, W]` with each of `masks2 [B, H, W]`."""
    return _run(node_for("MaskIou", dialect, {"eps": eps}), (masks1, masks2))


def heatmap_keypoints(
    maps: Array, rois: Array, *, dialect: str = "torchvision"
) -> tuple[Array, Array]:
    """Finds the peak of each of `maps [R, K, h, w]` within its box.

    It returns `[R, K, 3]` of x, y and 1, and the peaks' values `[R, K]`.
    """
    return tuple(_run(node_for("HeatmapKeypoints", dialect, {}), (maps, rois)))
