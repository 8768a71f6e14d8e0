"""torchvision's pooling, suppression and matching, and their replacements."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torchvision
from torch.torch_version import TorchVersion
from torchvision.models.detection import _utils as detection
from torchvision.ops import box_iou, poolers
from torchvision.ops._utils import convert_boxes_to_roi_format

from . import plugin
from .operators import is_channels_last
from .probes import drawn, drawn_boxes
from .replacing import PLAIN, are_plain, run_counted
from .serving import Entry
from .splices import at_the_matching
from .tally import DeclinedError

# Each is about where the work that is saved outweighs the Python of roikit's operators.
_LARGE_RESULT = 1 << 11
"""Boxes times channels."""
_LARGE_MAP = {False: 1 << 17, True: 1 << 23}
"""Elements, by whether the map is on a GPU."""
_REFUSES_DETERMINISM = TorchVersion(torchvision.__version__) >= "0.27"
"""Earlier releases refuse in their kernels, which are replaced, and not in their autograd rules."""


def _pooling(name: str, op: str, *more_names: str) -> Callable[..., Any]:
    """torchvision's operator has roikit's kernels, and serves most calls. roikit's own is better:

    - for a gradient on a GPU under determinism, where torchvision's rule refuses;
    - for the gradient of a large channels-last map, which then lies that way too;
    - for a large result with no gradient, which then needs no second output.
    """
    names = ("output_size", "spatial_scale", *more_names)
    theirs = getattr(torch.ops.torchvision, name).default
    has_second_output = name != "roi_align"
    by_name = {"roi_pool": "roi_pool_with_argmax", "ps_roi_pool": "ps_roi_pool_like_torchvision"}

    def serve(x: Any, boxes: Any, size: Any, scale: Any, *more: Any) -> Any:
        if type(x) not in PLAIN or x.is_quantized:
            return None
        if type(boxes) is not torch.Tensor:
            if not _is_list_of_boxes(boxes):
                return None
            boxes = convert_boxes_to_roi_format(boxes)
        if type(size) is int:
            size = size, size
        shape = boxes.shape
        if len(shape) != 2 or shape[1] != 5 or type(size) not in (tuple, list) or len(size) != 2:
            return None
        needs_gradient = x.requires_grad and torch.is_grad_enabled()
        if needs_gradient:
            wants_own = (x.numel() >= _LARGE_MAP[x.is_cuda] and is_channels_last(x)) or (
                _REFUSES_DETERMINISM and x.is_cuda and torch.are_deterministic_algorithms_enabled()
            )
        else:
            wants_own = has_second_output and shape[0] > 1 and _is_large_result(x, boxes)
        if wants_own and are_plain(x, boxes):
            operator = by_name.get(name, name) if needs_gradient else name
            inputs = [x, boxes.detach()]  # torchvision gives boxes no gradient
            return run_counted(name, operator, inputs, op, names, tuple(size), scale, *more)
        # This is all that the function goes on to do. Passing over its checks pays for these, and
        # under determinism on a GPU it also passes over a Python version of roi_align.
        try:
            y = theirs(x, boxes, scale, size[0], size[1], *more)
        except RuntimeError as error:
            raise plugin.typed(error) from None
        return y[0] if has_second_output else y

    return serve


def _is_large_result(x: Any, boxes: Any) -> bool:
    return x.dim() == 4 and len(boxes) * x.shape[1] >= _LARGE_RESULT and not boxes.requires_grad


def _is_list_of_boxes(boxes: Any) -> bool:
    return (
        isinstance(boxes, list | tuple)
        and len(boxes) > 0
        and all(type(b) in PLAIN and b.shape[1:] == (4,) for b in boxes)
    )


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    if not are_plain(boxes, scores, idxs):
        return None
    inputs = [boxes, scores, idxs]
    if boxes.is_cuda:  # where torchvision compares in f32
        iou_threshold = float(np.float32(iou_threshold))
    kept = run_counted(
        "batched_nms",
        "nms",
        inputs,
        "Nms",
        ("iou_threshold",),
        iou_threshold,
    )
    ranked = scores[kept]
    if kept.is_cpu and (ranked[1:] == ranked[:-1]).any():
        # Equal scores come out as PyTorch's unstable sort happens to leave them.
        kept = kept.sort().values
        return kept[scores[kept].sort(descending=True).indices]
    return kept


def _multi_scale(
    maps: list[Any], boxes: list[Any], size: Any, ratio: int, scales: Any, mapper: Any
) -> Any:
    # torchvision's own steps then pool level by level, with roikit's kernels.
    if (
        type(mapper) is not poolers.LevelMapper
        or mapper.eps != 1e-6
        or not _is_list_of_boxes(boxes)
        or not are_plain(*maps, *boxes)
        or len({x.dtype for x in maps}) != 1
        or any(b.dtype != torch.float32 for b in boxes)
        or len(scales or ()) < 2
        or (2.0**-mapper.k_min, 2.0**-mapper.k_max) != (scales[0], scales[-1])
    ):
        return None
    given = {
        "output_size": tuple(size),
        "sampling_ratio": ratio,
        "scales": tuple(scales),
        "canonical_scale": mapper.s0,
        "canonical_level": mapper.lvl0,
    }
    rois = convert_boxes_to_roi_format(boxes).detach()  # torchvision gives boxes no gradient
    operator, op = "multi_level_roi_align", "MultiLevelRoiAlign"
    return run_counted(
        "MultiScaleRoIAlign", operator, [rois, *maps], op, tuple(given), *given.values()
    )


def _match(similarity: Any, matcher: Any, truths: Any, anchors: Any) -> Any:
    if similarity is not box_iou or type(matcher) not in (detection.Matcher, detection.SSDMatcher):
        raise DeclinedError("the model has a matcher or a similarity of its own")
    if not are_plain(truths, anchors):
        return None
    if torch.float32 not in (truths.dtype, anchors.dtype):
        raise DeclinedError(f"torchvision works out the overlaps in {truths.dtype}")
    given = {
        "high_threshold": matcher.high_threshold,
        "low_threshold": matcher.low_threshold,
        "allow_low_quality_matches": matcher.allow_low_quality_matches,
        "ssd": type(matcher) is detection.SSDMatcher,
    }
    return run_counted(
        "match",
        "match",
        [truths, anchors],
        "Match",
        tuple(given),
        *given.values(),
    )


def _pooling_probe(*more: Any) -> tuple[Any, ...]:
    x = drawn(1, 64, 46, 46).contiguous(memory_format=torch.channels_last)
    return x.requires_grad_(), [drawn_boxes(8, 80)], (2, 2), 0.5, *more


def _pyramid_probe() -> tuple[Any, ...]:
    maps = [drawn(1, 2, 40, 40), drawn(1, 2, 20, 20)]
    return maps, [drawn_boxes(20, 640)], (2, 2), 2, [1 / 16, 1 / 32], poolers.LevelMapper(4, 5, 64)


def _pooling_entry(name: str, op: str, **more: Any) -> Entry:
    return Entry(
        name,
        f"torchvision.ops:{name}",
        " ".join(["input boxes output_size spatial_scale", *more]),
        _pooling(name, op, *more),
        functools.partial(_pooling_probe, *more.values()),
    )


def _matching_entry(place: str, parameters: str, matcher: Any) -> Entry:
    return Entry(
        "match",
        f"torchvision.models.detection.{place}",
        f"self {parameters}",
        _match,
        lambda: (box_iou, matcher, drawn_boxes(5, 90), drawn_boxes(60, 100)),
        at_the_matching,
        lambda similarity, matcher, truths, anchors: matcher(similarity(truths, anchors)),
    )


ENTRIES = [
    _pooling_entry("roi_align", "RoiAlign", sampling_ratio=2, aligned=False),
    _pooling_entry("roi_pool", "RoiPool"),
    _pooling_entry("ps_roi_align", "PsRoiAlign", sampling_ratio=2),
    _pooling_entry("ps_roi_pool", "PsRoiPool"),
    Entry(
        "batched_nms",
        "torchvision.ops.boxes:_batched_nms_vanilla",
        "boxes scores idxs iou_threshold",
        _batched_nms,
        lambda: (drawn_boxes(40, 20), drawn(40), (drawn(40) * 90).long() % 3, 0.3),
    ),
    Entry(
        "MultiScaleRoIAlign",
        "torchvision.ops.poolers:_multiscale_roi_align",
        "x_filtered boxes output_size sampling_ratio scales mapper",
        _multi_scale,
        _pyramid_probe,
    ),
    _matching_entry(
        "rpn:RegionProposalNetwork.assign_targets_to_anchors",
        "anchors targets",
        detection.Matcher(0.9, 0.3, True),
    ),
    _matching_entry(
        "roi_heads:RoIHeads.assign_targets_to_proposals",
        "proposals gt_boxes gt_labels",
        detection.Matcher(0.5, 0.5),
    ),
    _matching_entry(
        "retinanet:RetinaNet.compute_loss",
        "targets head_outputs anchors",
        detection.Matcher(0.9, 0.4, True),
    ),
    _matching_entry("ssd:SSD.forward", "images targets", detection.SSDMatcher(0.5)),
]
