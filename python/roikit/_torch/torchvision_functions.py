"""The table of torchvision's Python functions that are served, and their replacements."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torchvision.models.detection import _utils as detection
from torchvision.ops import box_iou, poolers

from .._dialects import node_for
from . import plugin
from .functions import has_tangent, index_first
from .operators import is_channels_last, text_of
from .serving import RESULT, Entry, Offer, count_served
from .tally import DeclinedError

_REALS = (torch.float32, torch.bfloat16, torch.float16)
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _are_plain(*tensors: Any) -> bool:
    """Whether they are ordinary tensors, in a call that is being run and not exported."""
    return not torch.jit.is_tracing() and all(
        type(x) in _PLAIN
        and (x.is_cpu or x.is_cuda)
        and x.layout is torch.strided
        and torch.func.debug_unwrap(x) is x
        and not has_tangent(x)
        for x in tensors
    )


def _needs_gradient(x: Any) -> bool:
    return bool(x.requires_grad and torch.is_grad_enabled())


def _run(name: str, operator: str, op: str, given: dict[str, Any], inputs: list[Any]) -> Any:
    """Gives the first output of `torch.ops.roikit.<operator>`, and counts the call as `name`."""
    for x in inputs:
        if x.dtype.is_floating_point and x.dtype not in _REALS:
            raise DeclinedError(f"the type is {x.dtype}")
    try:
        attributes = text_of(node_for(op, "torchvision", given))
    except (ValueError, TypeError) as error:
        raise DeclinedError(str(error)) from None
    try:
        y = getattr(torch.ops.roikit, operator).default(inputs, attributes)[0]
    except ValueError as error:
        if plugin.why_declined():
            raise DeclinedError(str(error)) from None
        raise
    count_served(name)
    if y.grad_fn is not None:
        y.grad_fn.register_hook(lambda *_: count_served(f"{name}_backward"))
    return y


# RoI pooling. torchvision's operators have roikit's kernels, and mostly do. roikit's own are better:
#   - on a GPU under determinism, where torchvision turns to a Python version, or refuses the gradient;
#   - for a large result with no gradient, which then needs no second output;
#   - for the gradient of a large channels-last map, which then lies that way too.
# Each size is about where the work saved outweighs the Python of roikit's operators.
_LARGE_RESULT = 1 << 10
"""Boxes times channels."""
_LARGE_MAP = {False: 1 << 17, True: 1 << 23}
"""Elements, by whether the map is on a GPU."""


def _wants_own_operator(name: str, x: Any, boxes: Any) -> bool:
    if x.is_cuda and torch.are_deterministic_algorithms_enabled():
        return True
    if _needs_gradient(x):
        return x.numel() >= _LARGE_MAP[x.is_cuda] and is_channels_last(x)
    if name == "roi_align":
        return False
    rows = boxes.shape[0] if type(boxes) is torch.Tensor else sum(map(len, boxes))
    return bool(rows * x.shape[1] >= _LARGE_RESULT)


def _pooling(name: str, op: str, *more_names: str) -> Callable[..., Any]:
    theirs = getattr(torch.ops.torchvision, name).default
    with_gradient = {
        "roi_pool": "roi_pool_with_argmax",
        "ps_roi_pool": "ps_roi_pool_like_torchvision",
    }.get(name, name)

    def serve(x: Any, boxes: Any, size: Any, scale: Any, *more: Any) -> Any:
        is_rows = type(boxes) is torch.Tensor and boxes.dim() == 2 and boxes.shape[1] == 5
        if type(x) not in _PLAIN or x.dtype not in _REALS or x.dim() != 4:
            return None
        if not is_rows and not _is_list_of_boxes(boxes):
            return None
        if _wants_own_operator(name, x, boxes) and _are_plain(x, *([boxes] if is_rows else boxes)):
            rois = boxes.detach() if is_rows else index_first(x, [b.detach() for b in boxes])
            given = dict(zip(more_names, more, strict=True), output_size=size, spatial_scale=scale)
            operator = name if name == "roi_pool" and not _needs_gradient(x) else with_gradient
            return _run(name, operator, op, given, [x, rois])
        # The function's own checks are done, and passing them over pays for these.
        size = (size, size) if type(size) is int else size
        if not is_rows or type(size) is not tuple or len(size) != 2:
            return None
        y = theirs(x, boxes, scale, *size, *more)
        return y if name == "roi_align" else y[0]

    return serve


def _is_list_of_boxes(boxes: Any) -> bool:
    return (
        isinstance(boxes, list | tuple)
        and len(boxes) > 0
        and all(type(b) in _PLAIN and b.shape[1:] == (4,) for b in boxes)
    )


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    if not _are_plain(boxes, scores, idxs):
        return None
    inputs = [boxes, scores, idxs]
    kept = _run("batched_nms", "nms", "Nms", {"iou_threshold": iou_threshold}, inputs)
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
        or not _are_plain(*maps, *boxes)
        or len({x.dtype for x in maps}) != 1
        or any(b.dtype != torch.float32 for b in boxes)
        or len(scales or ()) < 2
        or (2.0**-mapper.k_min, 2.0**-mapper.k_max) != (scales[0], scales[-1])
    ):
        return None
    given = {
        "output_size": size,
        "sampling_ratio": ratio,
        "scales": tuple(scales),
        "canonical_scale": mapper.s0,
        "canonical_level": mapper.lvl0,
    }
    rois = index_first(maps[0], [b.detach() for b in boxes])  # torchvision gives boxes no gradient
    operator = "multi_level_roi_align"
    return _run("MultiScaleRoIAlign", operator, "MultiLevelRoiAlign", given, [rois, *maps])


def _match(similarity: Any, matcher: Any, truths: Any, anchors: Any) -> Any:
    if similarity is not box_iou or type(matcher) not in (detection.Matcher, detection.SSDMatcher):
        raise DeclinedError("the model has a matcher or a similarity of its own")
    if not _are_plain(truths, anchors):
        return None
    if torch.float32 not in (truths.dtype, anchors.dtype):
        raise DeclinedError(f"torchvision works out the overlaps in {truths.dtype}")
    given = {
        "high_threshold": matcher.high_threshold,
        "low_threshold": matcher.low_threshold,
        "allow_low_quality_matches": matcher.allow_low_quality_matches,
        "ssd": type(matcher) is detection.SSDMatcher,
    }
    return _run("match", "match", "Match", given, [truths, anchors])


def _at_the_matching(function: ast.FunctionDef, offer: Offer) -> None:
    """The splice for `matrix = similarity(truths, anchors)`, and next a `matcher(matrix)`."""
    blocks = [getattr(node, part, []) for node in ast.walk(function) for part in ("body", "orelse")]
    for block in (block for block in blocks if isinstance(block, list)):
        for place, (first, second) in enumerate(itertools.pairwise(block)):
            match first:
                case ast.Assign([ast.Name(matrix)], ast.Call(similarity, [truths, anchors], [])):
                    pass
                case _:
                    continue
            uses = [node for node in ast.walk(function) if getattr(node, "id", "") == matrix]
            own = f"self.proposal_matcher({matrix})"
            if len(uses) != 2 or own not in ast.unparse(second):
                continue
            given = [ast.unparse(similarity), "self.proposal_matcher"]
            either = f"({own} if {RESULT} is None else {RESULT})"
            block[place : place + 2] = [
                offer([*given, ast.unparse(truths), ast.unparse(anchors)]),
                *ast.parse(f"if {RESULT} is None: {ast.unparse(first)}").body,
                *ast.parse(ast.unparse(second).replace(own, either)).body,
            ]
            return
    raise DeclinedError("it does not match its boxes in the way that roikit knows")


def _drawn(*shape: int) -> Any:
    generator = torch.Generator().manual_seed(0)
    return torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu")


def _drawn_boxes(count: int, extent: float) -> Any:
    corners = _drawn(count, 2, 2).square() * extent / 2 + 1
    return corners.cumsum(1).flatten(1)


def _pooling_probe(*more: Any) -> tuple[Any, ...]:
    x = _drawn(1, 64, 46, 46).contiguous(memory_format=torch.channels_last)
    return x.requires_grad_(), [_drawn_boxes(8, 80)], (2, 2), 0.5, *more


def _pyramid_probe() -> tuple[Any, ...]:
    maps = [_drawn(1, 2, 40, 40), _drawn(1, 2, 20, 20)]
    return maps, [_drawn_boxes(20, 640)], (2, 2), 2, [1 / 16, 1 / 32], poolers.LevelMapper(4, 5, 64)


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
        lambda: (box_iou, matcher, _drawn_boxes(5, 90), _drawn_boxes(60, 100)),
        _at_the_matching,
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
        lambda: (_drawn_boxes(40, 20), _drawn(40), (_drawn(40) * 90).long() % 3, 0.3),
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
