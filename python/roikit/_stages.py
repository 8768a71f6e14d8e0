"""Whole stages of a detector as functions. Keywords are attributes, under the engine's names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._arrays import Array
from ._dialects import index_first, node_for
from ._nodes import run_as_the_engine as _run


def _level_by_level(**maps: Sequence[Array]) -> list[Array]:
    for name, levels in maps.items():
        if not isinstance(levels, list | tuple):
            raise TypeError(f"{name} is a {type(levels).__name__}; must be a list of levels' maps")
    if len({len(levels) for levels in maps.values()}) > 1:
        lengths = " and ".join(f"{name} {len(levels)}" for name, levels in maps.items())
        raise ValueError(f"the numbers of levels are {lengths}; they must be equal")
    return [one for level in zip(*maps.values(), strict=True) for one in level]


def anchors(
    image_size: Array, maps: Sequence[Array], *, dialect: str = "torchvision", **attributes: Any
) -> Array:
    """AnchorGenerator's boxes `[P, 4]`, for a picture of that height and width.

    `maps` has one feature map for each level, of which only the size counts.
    """
    return _run(node_for("Anchors", dialect, attributes), (image_size, *_level_by_level(maps=maps)))


def default_boxes(
    image_size: Array, maps: Sequence[Array], *, dialect: str = "torchvision", **attributes: Any
) -> Array:
    """`anchors` as SSD's DefaultBoxGenerator makes them. It needs `aspect_ratios`."""
    node = node_for("DefaultBoxes", dialect, attributes)
    return _run(node, (image_size, *_level_by_level(maps=maps)))


def proposal(
    scores: Array | Sequence[Array],
    deltas: Array | Sequence[Array],
    image_sizes: Array,
    anchors: Array | None = None,
    *,
    dialect: str | None = None,
    **attributes: Any,
) -> tuple[Array, ...]:
    """A region proposal network's boxes, from its convolutions' outputs.

    With `anchors` the dialect is `torchvision`: `scores` and `deltas` are lists with a map for each
    level, and it returns `rois [R, 4]`, their scores and each image's count. Without, it is
    `openvino` or `opencv`: they are one map each, `image_sizes` is `im_info`, and it returns
    `rois [N * post_nms_topn, 5]` and their scores.
    """
    dialect = dialect or ("openvino" if anchors is None else "torchvision")
    node = node_for("Proposal", dialect, attributes)
    if ("anchors" in node.input_names) != (anchors is not None):
        state, rule = ("missing", "needs them") if anchors is None else ("given", "makes its own")
        raise ValueError(f"anchors is {state}; the {dialect} dialect {rule}")
    if anchors is None:
        return tuple(_run(node, (scores, deltas, image_sizes)))
    return tuple(_run(node, (image_sizes, anchors, *_level_by_level(scores=scores, deltas=deltas))))


def roi_detections(
    logits: Array,
    deltas: Array,
    boxes: Array | Sequence[Array],
    image_sizes: Array,
    *,
    dialect: str = "torchvision",
    batch_indices: Array | None = None,
    **attributes: Any,
) -> tuple[Array, ...]:
    """An R-CNN's detections, from `logits [R, C]` and `deltas [R, C * 4]` of its proposals.

    `boxes` name their images as in `roi_align`. It returns boxes, scores, labels and each image's
    count.
    """
    inputs = (logits, deltas, index_first(boxes, batch_indices), image_sizes)
    return tuple(_run(node_for("RoiDetections", dialect, attributes), inputs))


def dense_detections(
    scores: Sequence[Array],
    deltas: Sequence[Array],
    image_sizes: Array,
    anchors: Array,
    centerness: Sequence[Array] | None = None,
    *,
    model: str,
    dialect: str = "torchvision",
    **attributes: Any,
) -> tuple[Array, ...]:
    """A one-stage detector's detections, from its convolutions' outputs for each level.

    `model` is `retinanet`, `fcos`, `ssd` or `ssdlite`, and only `fcos` has `centerness`. It returns
    what `roi_detections` does.
    """
    node = node_for("DenseDetections", dialect, {"model": model, **attributes})
    if (str(model).lower() == "fcos") != (centerness is not None):
        state = "missing" if centerness is None else "given"
        raise ValueError(f"centerness is {state}, and model is {model}; fcos alone has it")
    more = {} if centerness is None else {"centerness": centerness}
    maps = _level_by_level(scores=scores, deltas=deltas, **more)
    return tuple(_run(node, (image_sizes, anchors, *maps)))
