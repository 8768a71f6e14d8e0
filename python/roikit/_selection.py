"""The operators that compare, rank and select boxes, as functions."""

from __future__ import annotations

from typing import Any

from ._arrays import Array, is_followed_by_torch, library_of
from ._dialects import node_for
from ._nodes import run_as_the_engine as _run

_NO_LIMIT = 2**63 - 1


def nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    *,
    dialect: str = "torchvision",
    max_output_boxes_per_class: int | None = None,
    score_threshold: float | None = None,
    **attributes: Any,
) -> Any:
    """Drops each box whose IoU with a kept box of a higher score is above the threshold.

    In `torchvision`, `boxes [B, 4]` and `scores [B]` give the kept indices, best first. In `onnx`,
    `boxes [N, B, 4]` and `scores [N, C, B]` give rows of image, class and box. It has the limit and
    the score threshold, and by default there is neither. `openvino` takes the same, and returns
    what `nms_rotated` does. With `match_metric="ios"` the overlap is over the smaller box.
    """
    if dialect in ("onnx", "openvino"):
        more = () if score_threshold is None else (_real(score_threshold),)
        inputs = (boxes, scores, _limit(max_output_boxes_per_class), _real(iou_threshold), *more)
        return _run(node_for("Nms", dialect, attributes), inputs)
    given = {
        "iou_threshold": iou_threshold,
        "max_output_boxes_per_class": max_output_boxes_per_class,
        "score_threshold": score_threshold,
        **attributes,
    }
    return _select("nms", "Nms", dialect, given, (boxes, scores))


def _select(
    name: str, op: str, dialect: str, given: dict[str, Any], inputs: tuple[Array, ...]
) -> Array:
    if dialect == "torchvision" and is_followed_by_torch(inputs, has_real_outputs=False):
        from ._torch import functions

        return functions.select(name, op, given, inputs)
    return _run(node_for(op, dialect, given), inputs)


def _limit(most: int | None) -> Any:
    return _NO_LIMIT if most is None else most


def _real(value: Any) -> Any:
    return float(value) if isinstance(value, int) else value


def batched_nms(
    boxes: Array,
    scores: Array,
    idxs: Array,
    iou_threshold: float,
    *,
    dialect: str = "torchvision",
    **attributes: Any,
) -> Array:
    """`nms` in which only boxes with equal `idxs` suppress one another."""
    given = {"iou_threshold": iou_threshold, **attributes}
    return _select("nms", "Nms", dialect, given, (boxes, scores, idxs))


def nms_rotated(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    labels: Array | None = None,
    *,
    dialect: str = "openvino",
    max_output_boxes_per_class: int | None = None,
    score_threshold: float | None = None,
    **attributes: Any,
) -> Any:
    """`nms` for boxes of centre, width, height and angle.

    In `openvino`, `boxes [N, B, 5]` and `scores [N, C, B]` give rows of image, class and box; rows
    of image, class and score; and their number. In `detectron2`, `boxes [B, 5]` in degrees and
    `scores [B]` give the kept indices, and only boxes with equal `labels` meet. `mmcv` takes the
    same in radians, and gives the kept boxes with their scores before those.
    """
    if str(dialect).lower() == "openvino":
        if labels is not None:
            raise ValueError("labels is given; in openvino each class has its own row of scores")
        least = float("-inf") if score_threshold is None else _real(score_threshold)
        limits = _limit(max_output_boxes_per_class), _real(iou_threshold), least
        return _run(node_for("NmsRotated", dialect, attributes), (boxes, scores, *limits))
    given = {
        "iou_threshold": iou_threshold,
        "max_output_boxes_per_class": max_output_boxes_per_class,
        "score_threshold": score_threshold,
        **attributes,
    }
    groups = () if labels is None else (labels,)
    return _run(node_for("NmsRotated", dialect, given), (boxes, scores, *groups))


def soft_nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float | None = None,
    *,
    dialect: str = "mmcv",
    **attributes: Any,
) -> tuple[Array, ...]:
    """Lowers the scores of the boxes that overlap a kept one, in place of dropping them.

    In `mmcv` and `opencv`, `boxes [B, 4]` and `scores [B]` give the kept boxes with their new
    scores, `[K, 5]`, and their indices. `openvino` is as in `nms`, with `soft_nms_sigma`. A
    threshold or a sigma that the method would not use is refused.
    """
    dialect = dialect.lower() if isinstance(dialect, str) else dialect
    if dialect == "openvino":
        most, least, sigma = (
            attributes.pop(name, None)
            for name in ("max_output_boxes_per_class", "score_threshold", "soft_nms_sigma")
        )
        if bool(sigma) == (iou_threshold is not None):
            raise ValueError(
                f"iou_threshold is {iou_threshold} and soft_nms_sigma is {sigma}; give just one,"
                " as a threshold has no effect beside a sigma"
            )
        settings = (_real(0 if value is None else value) for value in (iou_threshold, least, sigma))
        inputs = (boxes, scores, _limit(most), *settings)
        return tuple(_run(node_for("SoftNms", dialect, attributes), inputs))
    threshold = "nms_threshold" if dialect == "opencv" else "iou_threshold"
    if iou_threshold is not None and threshold in attributes:
        raise ValueError(f"iou_threshold and {threshold} are both given; they are the same")
    given = {threshold: iou_threshold} | attributes
    # OpenCV's constants for the methods are numbers.
    method = str(given.pop("method", "gaussian" if dialect == "opencv" else "linear"))
    node = node_for("SoftNms", dialect, given | {"method": method})
    unused = threshold if method.lower().endswith(("gaussian", "2")) else "sigma"
    if given.get(unused) is not None:
        raise ValueError(f"{unused} is {given[unused]}; it has no effect, as method is {method}")
    if dialect == "opencv":
        library_of(boxes).check_whole(boxes, "boxes", "i32")
    return tuple(_run(node, (boxes, scores)))


def rotated_iou(boxes1: Array, boxes2: Array, *, dialect: str, **attributes: Any) -> Array:
    """The overlap `[A, B]` of each of `boxes1 [A, 5]` with each of `boxes2 [B, 5]`.

    A box is its centre, width, height and angle. The dialect must be named, since it says what an
    angle means: degrees in `torchvision` and `detectron2`, and radians the other way in `mmcv`.
    """
    return _run(node_for("RotatedIou", dialect, attributes), (boxes1, boxes2))


def pairwise_iou(
    boxes1: Array,
    boxes2: Array,
    metric: str = "iou",
    fmt: str = "xyxy",
    *,
    dialect: str = "torchvision",
    **attributes: Any,
) -> Array:
    """The overlap `[..., A, B]` of each of `boxes1 [..., A, 4]` with each of `boxes2 [..., B, 4]`.

    `metric` is `iou`, `giou`, `diou` or `ciou`, and `fmt` is `xyxy`, `xywh` or `cxcywh`.
    """
    node = node_for("PairwiseIou", dialect, {"metric": metric, "fmt": fmt, **attributes})
    return _run(node, (boxes1, boxes2))


def match(
    truths: Array,
    anchors: Array,
    high_threshold: float,
    low_threshold: float | None = None,
    allow_low_quality_matches: bool = False,
    *,
    ssd: bool = False,
    dialect: str = "torchvision",
) -> Array:
    """Gives each of `anchors [A, 4]` the index of the one of `truths [G, 4]` that it overlaps most.

    Where that IoU is under `low_threshold` it gets -1, and between the thresholds -2. The two are
    equal by default. `allow_low_quality_matches` matches each truth's best anchors all the same,
    and `ssd` gives each truth its first best anchor.
    """
    given = {
        "high_threshold": high_threshold,
        "low_threshold": low_threshold,
        "allow_low_quality_matches": allow_low_quality_matches,
        "ssd": ssd,
    }
    return _select("match", "Match", dialect, given, (truths, anchors))


def select_detections(
    *inputs: Array, dialect: str | None = None, **attributes: Any
) -> tuple[Array, ...]:
    """Thresholds, suppresses and ranks. Returns count, boxes, scores, classes and box indices.

    One input is an exported YOLO model's output, in `ultralytics`. Two are `boxes [N, B, 4]` and
    `scores [N, B, C]`, in `tensorrt`.

    A YOLO tensor is `[N, 4 + C, B]` unless `format` says `yolov5`, `yolov8_transposed` or
    `end2end`. A segmentation or pose model needs `nc`, the number of classes, and a sixth result
    then holds each kept box's extra columns. `classes` lists the ones to keep. An oriented model
    needs `rotated=True` too.
    """
    dialect = dialect or ("ultralytics" if len(inputs) == 1 else "tensorrt")
    return tuple(_run(node_for("SelectDetections", dialect, attributes), inputs))


def top_detections(
    *inputs: Array, dialect: str | None = None, **attributes: Any
) -> tuple[Array, ...]:
    """The best detections of a head that needs no suppression, as `select_detections` gives them.

    One input is an end-to-end YOLO's `[N, B, 4 + C + E]`, in `ultralytics`. Otherwise they are a
    DETR's `logits [N, B, C]`, `boxes [N, B, 4]` and maybe `target_sizes [N, 2]`, in `transformers`.
    That needs `model`: `deformable_detr`, `rt_detr` or `detr`.
    """
    dialect = dialect or ("ultralytics" if len(inputs) == 1 else "transformers")
    return tuple(_run(node_for("TopDetections", dialect, attributes), inputs))


def detection_output(
    loc: Array,
    conf: Array,
    priors: Array,
    *more: Array,
    dialect: str = "openvino",
    **attributes: Any,
) -> Array:
    """SSD's last step. Returns `[1, 1, rows, 7]` of image, class, score and box.

    `more` is RefineDet's `arm_conf` and `arm_loc` in `openvino`, and `image_size` in `opencv`.
    """
    return _run(node_for("DetectionOutput", dialect, attributes), (loc, conf, priors, *more))


def generate_proposals(
    im_info: Array,
    anchors: Array,
    deltas: Array,
    scores: Array,
    *,
    dialect: str = "openvino",
    **attributes: Any,
) -> tuple[Array, Array, Array]:
    """A region proposal network's last step. Returns boxes, scores and each image's count."""
    node = node_for("GenerateProposals", dialect, attributes)
    return tuple(_run(node, (im_info, anchors, deltas, scores)))
