"""Ultralytics' post-processing and its validator's masks, and their replacements."""

from __future__ import annotations

import ast
import functools
import re
import sys
from typing import Any

import torch

from .._masks import scale_masks
from .probes import drawn, drawn_boxes
from .replacing import are_plain, node_of, require_fast_code, require_no_gradient, run_node
from .serving import Entry, count_served
from .splices import at_an_expression, at_the_start
from .tally import DeclinedError

_OPS, _METRICS = "ultralytics.utils.ops", "ultralytics.utils.metrics"
_VALIDATION = "ultralytics.models.yolo.segment.val"
MODULES = re.compile(
    "|".join(map(re.escape, ["ultralytics.utils.nms", _OPS, _METRICS, _VALIDATION]))
)

_END_TO_END_COLUMNS = 6
_CLASS_OFFSET = 7680
"""By which the engine moves each class's boxes. With less, two classes are meant to meet."""
_BYTES = (torch.uint8, torch.bool)
_FEW_PIXELS = 1 << 18
"""In all masks. The engine's product of so few takes less than a call of roikit."""


def _suppress(
    prediction: Any,
    conf_thres: float,
    iou_thres: float,
    classes: Any,
    agnostic: bool,
    multi_label: bool,
    max_det: int,
    nc: int,
    _seconds: float,
    max_nms: int,
    class_offset: int,
    rotated: bool,
    end2end: bool,
    with_indices: bool,
) -> Any:
    if isinstance(prediction, list | tuple):
        prediction = prediction[0]
    if not (are_plain(prediction) and 0 <= conf_thres <= 1 and 0 <= iou_thres <= 1):
        return None
    require_no_gradient(prediction)
    if class_offset < _CLASS_OFFSET:
        raise DeclinedError(f"max_wh is {class_offset}, and roikit keeps all classes apart")
    shape = prediction.shape
    end2end = end2end or shape[-1] == _END_TO_END_COLUMNS
    if end2end and (prediction.is_cpu or shape[0] == 1):
        return None  # all that roikit saves here is a GPU's wait for each further image
    given = {
        "format": "end2end" if end2end else "yolov8",
        "nc": 2**24 if end2end else nc,  # all classes that f32 can name
        "conf_thres": conf_thres,
        "iou_thres": iou_thres,
        "classes": classes,
        "agnostic": agnostic,
        "multi_label": multi_label,
        "max_det": min(max_det, shape[1] if end2end else max_nms),
        "max_nms": max_nms,
        "rotated": rotated and not end2end,
        "check_scores": False,
        "rows": True,
    }
    counts, rows, indices = run_node(
        node_of("SelectDetections", "ultralytics", given), (prediction,)
    )
    count_served("non_max_suppression")
    kept = [count for (count,) in counts.tolist()]
    found = [rows[image, :count] for image, count in enumerate(kept)]
    if not with_indices:
        return found
    indices = indices.long()
    none = indices[0, :0] if end2end else rows.new_zeros((0, 1))  # as the engine has it
    return found, [indices[image, :count] if count else none for image, count in enumerate(kept)]


def _masks(
    name: str, flag: str, protos: Any, weights: Any, boxes: Any, size: Any, on: bool = True
) -> Any:
    if not are_plain(protos, weights, boxes) or protos.dim() != 3 or len(weights) == 0:
        return None
    node = node_of("PrototypeMasks", "ultralytics", {flag: on})
    [masks] = run_node(node, (protos, weights, boxes.to(protos.device)), size)
    count_served(name)
    return masks


def _mask_iou(first: Any, second: Any, eps: float = 1e-7) -> Any:
    """A GPU's matrix product is as fast, and needs no wait to know that the pixels are 0 and 1."""
    if not are_plain(first, second) or not first.is_cpu or second.numel() < _FEW_PIXELS:
        return None
    require_no_gradient(first, second)
    if first.dtype is not torch.float32 or first.dim() != 2:
        return None
    [overlaps] = run_node(node_of("MaskIou", "ultralytics", {"eps": eps}), (first, second))
    count_served("mask_iou")
    return overlaps


def _scaled(masks: Any, size: Any, ratio_pad: Any, output_type: str) -> Any:
    if not are_plain(masks) or masks.dtype not in _BYTES or masks.dim() != 4:
        return None
    size, own = tuple(size[:2]), tuple(masks.shape[2:])
    if size == own:  # the engine then gives them back as they are
        return None
    content = []
    if ratio_pad is not None:
        gains, paddings = ratio_pad[0], ratio_pad[1][::-1]
        starts = [round(padding - 0.1) for padding in paddings]  # half a pixel rounds down
        sides = [max(round(side * gain), 1) for side, gain in zip(size, gains, strict=True)]
        ends = [
            min(first + side, most) for first, side, most in zip(starts, sides, own, strict=True)
        ]
        content = [(*starts[::-1], *ends[::-1])]
    node = node_of("ScaleMasks", "ultralytics", {"output_type": output_type})
    [scaled] = run_node(node, (masks.flatten(0, 1),), size, *content)
    count_served("scale_masks")
    return scaled.view(*masks.shape[:2], *size)


def _scale_masks(masks: Any, size: Any, ratio_pad: Any, is_centred: bool, mode: str) -> Any:
    return _scaled(masks, size, ratio_pad, "f32") if is_centred and mode == "bilinear" else None


def _first_as_bytes(masks: Any, size: Any, ratio_pad: Any) -> Any:
    scaled = _scaled(masks, size, ratio_pad, "u8")
    return None if scaled is None else scaled[0]


def _add_run_lengths(self: Any, found: dict[str, Any], batch: dict[str, Any]) -> Any:
    """Returns the entries that it has added to the validator's results."""
    masks = found["masks"]
    if not are_plain(masks) or masks.dtype not in _BYTES or len(masks) == 0:
        return None
    require_fast_code([masks])
    encoded = scale_masks(masks, masks.shape[1:], output="rle")
    super(sys.modules[_VALIDATION].SegmentationValidator, self).pred_to_json(found, batch)
    added = self.jdict[-len(encoded) :]
    for entry, own in zip(added, encoded, strict=True):
        entry["segmentation"] = own
    count_served("run_lengths")
    return added


def _masks_before_their_cast(node: ast.AST) -> list[ast.expr] | None:
    """In `mask_iou(a, b.float())`, the cast takes longer than the overlaps."""
    match node:
        case ast.Call(
            ast.Name("mask_iou"), [first, ast.Call(ast.Attribute(second, "float"), [], [])], []
        ):
            return [first, second]
    return None


def _masks_that_become_bytes(node: ast.AST) -> list[ast.expr] | None:
    """Likewise in `scale_masks(a, size, ratio_pad=b)[0].byte()`."""
    match node:
        case ast.Call(ast.Attribute(ast.Subscript(call, ast.Constant(0)), "byte"), [], []):
            match call:
                case ast.Call(
                    ast.Attribute(attr="scale_masks"),
                    [masks, size],
                    [ast.keyword("ratio_pad", pad)],
                ):
                    return [masks, size, pad]
    return None


def _suppression_probes() -> list[tuple[Any, ...]]:
    """Three classes and one extra column, read in several ways."""
    prediction = drawn(2, 8, 40)
    prediction[:, :4] = prediction[:, :4] * 20 + 10
    return [
        (
            prediction,
            0.6,
            0.4,
            wanted,
            False,
            multi_label,
            9,
            3,
            9.0,
            30,
            _CLASS_OFFSET,
            rotated,
            False,
            True,
        )
        for wanted, multi_label, rotated in (
            (None, False, False),
            ([0, 2], True, False),
            (None, False, True),
        )
    ]


def _mask_probe(size: tuple[int, int], *more: Any) -> tuple[Any, ...]:
    return drawn(3, 8, 8) - 0.5, drawn(4, 3) - 0.5, drawn_boxes(4, min(size) * 1.5), size, *more


def _flags(*shape: int) -> Any:
    return (drawn(*shape) > 0.2).to(torch.uint8)


def _overlap_probe(dtype: Any) -> tuple[Any, ...]:
    return _flags(2, _FEW_PIXELS // 4).float(), _flags(4, _FEW_PIXELS // 4).to(dtype)


def _scaling_probes(*more: Any) -> list[tuple[Any, ...]]:
    """Doubling has no rounding, which a cast to bytes would show."""
    return [(_flags(1, 2, 8, 8), (10, 16), own, *more) for own in (None, ((0.5, 0.5), (0, 2.5)))]


def _validator_probe() -> tuple[Any, ...]:
    validator = object.__new__(sys.modules[_VALIDATION].SegmentationValidator)
    vars(validator).update(jdict=[], class_map=[1], is_lvis=False)
    found = {
        "bboxes": drawn_boxes(2, 9),
        "conf": drawn(2),
        "cls": drawn(2) * 0,
        "masks": _flags(2, 9, 7),
    }
    return validator, found, {"im_file": "1.jpg"}


def _results_of_the_engine(validator: Any, *given: Any) -> Any:
    validator.pred_to_json(*given)
    return validator.jdict


def _assert_equal(ours: Any, theirs: Any) -> None:
    if ours != theirs:
        raise AssertionError("the results are not equal")


_MASK_PARAMETERS = "protos masks_in bboxes shape"
ENTRIES = (
    Entry(
        "non_max_suppression",
        "non_max_suppression",
        "prediction conf_thres iou_thres classes agnostic multi_label max_det nc max_time_img"
        " max_nms max_wh rotated end2end return_idxs",
        _suppress,
        _suppression_probes,
    ),
    Entry(
        "process_mask",
        "process_mask",
        f"{_MASK_PARAMETERS} upsample",
        functools.partial(_masks, "process_mask", "upsample"),
        lambda: [_mask_probe((32, 32), upsample) for upsample in (False, True)],
    ),
    Entry(
        "process_mask_native",
        "process_mask_native",
        _MASK_PARAMETERS,
        functools.partial(_masks, "process_mask_native", "native"),
        lambda: [_mask_probe(size) for size in ((48, 64), (40, 64), (61, 37))],  # each refinement
    ),
    Entry(
        "mask_iou",
        "mask_iou",
        "mask1 mask2 eps",
        _mask_iou,
        lambda: (*_overlap_probe(torch.float32), 1e-7),
    ),
    Entry(
        "scale_masks",
        "scale_masks",
        "masks shape ratio_pad padding mode",
        _scale_masks,
        lambda: _scaling_probes(True, "bilinear"),
    ),
    Entry(
        "mask_iou",
        "SegmentationValidator._process_batch",
        "self preds batch",
        _mask_iou,
        lambda: _overlap_probe(torch.uint8),
        at_an_expression(_masks_before_their_cast),
        lambda first, second: sys.modules[_METRICS].mask_iou(first, second.float()),
    ),
    Entry(
        "scale_masks",
        "SegmentationValidator.scale_preds",
        "self predn pbatch",
        _first_as_bytes,
        _scaling_probes,
        at_an_expression(_masks_that_become_bytes),
        lambda *given: sys.modules[_OPS].scale_masks(*given)[0].byte(),
    ),
    Entry(
        "run_lengths",
        "SegmentationValidator.pred_to_json",
        "self predn pbatch",
        _add_run_lengths,
        _validator_probe,
        functools.partial(at_the_start, returned="None"),
        _results_of_the_engine,
        _assert_equal,
    ),
)
"""Their places lack the module."""
