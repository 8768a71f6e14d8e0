"""Pooling, decoding and Concat as functions.

Arguments have torchvision's names where it has the operator. Further keywords are attributes of the
dialect, under its engine's names. The outputs are those that the engine gives.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._arrays import Array, is_followed_by_torch
from ._dialects import index_first, node_for, with_boxes
from ._nodes import run_as_the_engine as _run

Boxes = Array | Sequence[Array]
Size = int | Sequence[int]


def _pool(
    name: str,
    op: str,
    dialect: str,
    given: dict[str, Any],
    input: Array,
    boxes: Boxes,
    indices: Array | None,
    out_layout: str | None,
) -> Array:
    if is_followed_by_torch((input,)):
        return _in_torch().pool(name, op, dialect, given, (input,), boxes, indices, out_layout)
    node = node_for(op, dialect, given)
    columns = 5 if op == "RoiAlignRotated" else 4
    return _run(node, (input, *with_boxes(node, boxes, indices, columns)), out_layout)


def _in_torch() -> Any:
    from ._torch import functions

    return functions


def roi_align(
    input: Array,
    boxes: Boxes,
    output_size: Size | None = None,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool | None = None,
    *,
    dialect: str = "torchvision",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    **attributes: Any,
) -> Array:
    """Pools each box of `input [N, C, H, W]` into bins, from bilinear samples.

    Args:
        input: Planar or channels-last. The result `[R, C, rows, columns]` lies the same way.
        boxes: `[R, 5]` as image, x1, y1, x2, y2; a list of `[L, 4]`, one for each image; or
            `[R, 4]` with `batch_indices`.
        output_size: The number of bins, or its height and width.
        spatial_scale: From the boxes' units to the map's pixels.
        sampling_ratio: Samples in a bin on each axis. At 0 or below, about one for each pixel.
        aligned: Shifts boxes by half a pixel. By default only onnx and tensorrt do.
        dialect: `torchvision`, `onnx`, `openvino` or `tensorrt`.
        out_layout: `ncsp` makes the result contiguous, however the input lies.
    """
    given = {
        "output_size": output_size,
        "spatial_scale": spatial_scale,
        "sampling_ratio": sampling_ratio,
        "aligned": aligned,
        **attributes,
    }
    return _pool("roi_align", "RoiAlign", dialect, given, input, boxes, batch_indices, out_layout)


def roi_pool(
    input: Array,
    boxes: Boxes,
    output_size: Size | None = None,
    spatial_scale: float = 1.0,
    *,
    dialect: str = "torchvision",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    **attributes: Any,
) -> Array:
    """Takes the largest pixel in each bin of each box. The arguments are as in `roi_align`.

    The dialects are `torchvision`, `onnx`, `openvino`, `mnn` and `opencv`.
    """
    given = {"output_size": output_size, "spatial_scale": spatial_scale, **attributes}
    return _pool("roi_pool", "RoiPool", dialect, given, input, boxes, batch_indices, out_layout)


def ps_roi_align(
    input: Array,
    boxes: Boxes,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    *,
    dialect: str = "torchvision",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    vote: bool = False,
) -> Array:
    """`roi_align` in which each bin reads channels of its own. `vote` gives the bins' mean."""
    given = {
        "output_size": output_size,
        "spatial_scale": spatial_scale,
        "sampling_ratio": sampling_ratio,
        "vote": vote,
    }
    return _pool(
        "ps_roi_align", "PsRoiAlign", dialect, given, input, boxes, batch_indices, out_layout
    )


def ps_roi_pool(
    input: Array,
    boxes: Boxes,
    output_size: Size | None = None,
    spatial_scale: float = 1.0,
    *,
    dialect: str = "torchvision",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    **attributes: Any,
) -> Array:
    """Averages each bin of each box over channels of its own. `vote=True` gives the bins' mean.

    `openvino` and `opencv` need `output_dim`.
    """
    given = {"output_size": output_size, "spatial_scale": spatial_scale, **attributes}
    return _pool(
        "ps_roi_pool", "PsRoiPool", dialect, given, input, boxes, batch_indices, out_layout
    )


def deformable_ps_roi_pool(
    input: Array,
    boxes: Boxes,
    offsets: Array | None = None,
    output_size: Size | None = None,
    spatial_scale: float = 1.0,
    *,
    dialect: str = "openvino",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    **attributes: Any,
) -> Array:
    """`ps_roi_pool` with bins moved by `offsets [R, 2 * classes, parts, parts]`.

    It needs `output_dim`.
    """
    given = {"output_size": output_size, "spatial_scale": spatial_scale, **attributes}
    inputs = (input, index_first(boxes, batch_indices), *([] if offsets is None else [offsets]))
    return _run(node_for("DeformablePsRoiPool", dialect, given), inputs, out_layout)


def roi_align_rotated(
    input: Array,
    boxes: Boxes,
    output_size: Size | None = None,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    *,
    dialect: str = "mmcv",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    **attributes: Any,
) -> Array:
    """`roi_align` for boxes of centre, width, height and angle.

    The dialects are `mmcv` and `openvino`, in radians, and `detectron2`, in degrees.
    """
    given = {
        "output_size": output_size,
        "spatial_scale": spatial_scale,
        "sampling_ratio": sampling_ratio,
        **attributes,
    }
    return _pool(
        "roi_align_rotated",
        "RoiAlignRotated",
        dialect,
        given,
        input,
        boxes,
        batch_indices,
        out_layout,
    )


def multi_level_roi_align(
    features: Sequence[Array],
    boxes: Boxes,
    output_size: Size,
    scales: Sequence[float] | None = None,
    sampling_ratio: int = -1,
    *,
    dialect: str = "torchvision",
    batch_indices: Array | None = None,
    out_layout: str | None = None,
    **attributes: Any,
) -> Any:
    """Pools each box from the level of a pyramid that suits its size, as MultiScaleRoIAlign does.

    `features` and `scales` go from the finest level on. In `openvino`, boxes are `[R, 4]` on one
    image, and a copy of them is a second output.
    """
    given = {"output_size": output_size, "scales": scales, "sampling_ratio": sampling_ratio}
    op, given = "MultiLevelRoiAlign", {**given, **attributes}
    if is_followed_by_torch(features):
        return _in_torch().pool(
            "multi_level_roi_align", op, dialect, given, features, boxes, batch_indices, out_layout
        )
    node = node_for(op, dialect, given)
    rois = boxes if dialect == "openvino" else index_first(boxes, batch_indices)
    return _run(node, (rois, *features), out_layout)


def prior_box(
    output_size: Array,
    image_size: Array,
    *,
    dialect: str = "openvino",
    like: Array | None = None,
    **attributes: Any,
) -> Array:
    """SSD's boxes and their variances, for a grid and an image of those heights and widths.

    The result is of the kind, device and precision of `like`, or else of `output_size`'s kind in
    f32. The dialects are `openvino` and `opencv`.
    """
    return _run(node_for("PriorBox", dialect, attributes), (output_size, image_size), None, like)


def prior_box_clustered(
    output_size: Array,
    image_size: Array,
    *,
    dialect: str = "openvino",
    like: Array | None = None,
    **attributes: Any,
) -> Array:
    """`prior_box` with the lists `width` and `height`."""
    node = node_for("PriorBoxClustered", dialect, attributes)
    return _run(node, (output_size, image_size), None, like)


def yolo_box_head(
    x: Array, anchors: Sequence[float], class_num: int, *, dialect: str = "paddle"
) -> Array:
    """Applies exp to the sizes of `x [N, A * (5 + class_num), H, W]`, and the sigmoid elsewhere."""
    given = {"anchors": anchors, "class_num": class_num}
    return _run(node_for("YoloBoxHead", dialect, given), (x,))


def yolo_box(
    x: Array,
    img_size: Array,
    anchors: Sequence[float],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    *,
    dialect: str = "paddle",
    **attributes: Any,
) -> tuple[Array, Array]:
    """Decodes a YOLO head into `boxes [N, B, 4]` and `scores [N, B, class_num]`."""
    given = {
        "anchors": anchors,
        "class_num": class_num,
        "conf_thresh": conf_thresh,
        "downsample_ratio": downsample_ratio,
    }
    return tuple(_run(node_for("YoloBox", dialect, given | attributes), (x, img_size)))


def region_yolo(x: Array, *, dialect: str = "openvino", **attributes: Any) -> Array:
    """Applies the sigmoid, and maybe a softmax over classes, to a YOLOv2 or YOLOv3 head."""
    return _run(node_for("RegionYolo", dialect, attributes), (x,))


def concat(arrays: Sequence[Array], axis: int = 0, *, dialect: str = "onnx") -> Array:
    """Joins arrays of one type along an axis."""
    return _run(node_for("Concat", dialect, {"axis": axis}), tuple(arrays))
