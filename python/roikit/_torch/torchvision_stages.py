"""The stages of torchvision's detectors, from anchors to final detections, and their replacements.

Each is one call of a node for the whole batch, after which it waits once, for the counts.
"""

from __future__ import annotations

import functools
import itertools
import math
import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torchvision
from torchvision.models.detection import _utils as detection
from torchvision.models.detection import anchor_utils, rpn
from torchvision.ops import boxes as box_ops

from .._nodes import Node
from .probes import drawn, drawn_boxes
from .replacing import are_plain, node_of, require_no_gradient, run_node
from .serving import Entry, count_served
from .splices import at_the_proposals
from .tally import DeclinedError

Sizes = Sequence[tuple[int, int]]

_FOLDER = os.path.dirname(torchvision.__file__) + os.sep
_LARGEST_GROWTH = math.log(1000 / 16)
_SSD_WEIGHTS, _NO_WEIGHTS = (10, 10, 5, 5), (1, 1, 1, 1)
_MOST_MODELS = 64
_SETTINGS = ("score_thresh", "nms_thresh", "topk_candidates", "detections_per_img")


def _require_stock(*steps: Any) -> None:
    """A user who has replaced a step, as with a soft suppression, wants it run."""
    for step in (*steps, box_ops.batched_nms, box_ops.nms, box_ops.clip_boxes_to_image):
        code = getattr(step, "__code__", None)
        if code is None or not code.co_filename.startswith(_FOLDER):
            raise DeclinedError("one of its steps is not torchvision's own")


def _weights_of(coder: Any, required: tuple[int, ...] | None = None) -> tuple[float, ...]:
    if type(coder) is detection.BoxCoder and coder.bbox_xform_clip == _LARGEST_GROWTH:
        _require_stock(coder.decode, coder.decode_single)
        if required in (None, weights := tuple(coder.weights)):
            return weights
    raise DeclinedError("the model has a box coder of its own")


def _on_device_of(like: Any, sizes: Sizes) -> Any:
    numbers = torch.from_numpy(np.array(sizes, np.float32))  # a third of `torch.tensor`'s time
    return numbers if like.is_cpu else numbers.to(like.device, non_blocking=True)


def _joined(parts: Sequence[Any], images: int) -> Any:
    """The anchors `[N, P, 4]` of all images."""
    return (parts[0] if len(parts) == 1 else torch.cat(parts)).reshape(images, -1, 4)


def _like_the_engines(ours: Any, source: Any, step: Any) -> Any:
    """In the type that the engine's `step` gives for `source`, which autocast has a say in."""
    return ours if source.dtype is torch.float32 else ours.to(step(source[:0]).dtype)


def _softmax(logits: Any) -> Any:
    return logits.softmax(-1)


def _by_image(counts: Any, *outputs: Any) -> list[list[Any]]:
    ends = list(itertools.accumulate(counts.tolist(), initial=0))
    return [[rows[a:b] for a, b in itertools.pairwise(ends)] for rows in outputs]


def _anchors_from(node: Node, images: Any, maps: Sequence[Any]) -> Any:
    size = tuple(map(float, images.tensors.shape[-2:]))
    # Just the maps' sizes count, so none need be moved into another's layout or type.
    stand_ins = [maps[0].new_empty((0, 1, *x.shape[-2:])) for x in maps]
    [anchors] = run_node(node, tuple(stand_ins), before=(size,))
    count_served("anchors")
    return anchors


def _for_each_image(anchors: Any, images: Any) -> list[Any]:
    count = len(images.image_sizes)
    return [anchors] if count == 1 else list(anchors.expand(count, -1, -1).contiguous())


def _contents(tensors: Sequence[Any]) -> tuple[bytes, ...]:
    """A model's own settings, as a key for the node that has them as attributes."""
    return tuple(x.double().numpy(force=True).tobytes() for x in tensors)


@functools.lru_cache(maxsize=_MOST_MODELS)
def _anchor_node(cells: tuple[bytes, ...]) -> Node:
    levels = [np.frombuffer(cell).reshape(-1, 4) for cell in cells]
    if not all(np.array_equal(level[:, :2], -level[:, 2:]) for level in levels):
        raise DeclinedError("a cell's anchors do not lie around its corner")
    sizes = [(2 * level[:, 2:]).ravel().tolist() for level in levels]
    return node_of("Anchors", "torchvision", {"sizes": (1,) * len(sizes), "cell_sizes": str(sizes)})


@functools.lru_cache(maxsize=_MOST_MODELS)
def _default_box_node(pairs: tuple[bytes, ...], clip: bool, steps: tuple[int, ...] | None) -> Node:
    sizes = [np.frombuffer(level).clip(max=1 if clip else np.inf).tolist() for level in pairs]
    given = {"aspect_ratios": (1,) * len(sizes), "steps": steps, "cell_sizes": str(sizes)}
    return node_of("DefaultBoxes", "torchvision", given)


def _anchors(self: Any, images: Any, maps: Sequence[Any]) -> Any:
    cells = self.cell_anchors
    if not are_plain(*maps, *cells):
        return None
    _require_stock(self.grid_anchors, self.set_cell_anchors)
    if not all(cell.is_cpu for cell in cells):
        # The engine moves them to wherever it needs them, and on a GPU reading them would wait.
        cells = self.cell_anchors = [cell.cpu() for cell in cells]
    anchors = _anchors_from(_anchor_node(_contents(cells)), images, maps)
    return _for_each_image(anchors.to(maps[0].dtype), images)


def _default_boxes(self: Any, images: Any, maps: Sequence[Any]) -> Any:
    if not are_plain(*maps, *self._wh_pairs):
        return None
    _require_stock(self._grid_default_boxes)
    steps = None if self.steps is None else tuple(self.steps)
    node = _default_box_node(_contents(self._wh_pairs), bool(self.clip), steps)
    return _for_each_image(_anchors_from(node, images, maps), images)


def _proposals(
    self: Any, scores: Sequence[Any], deltas: Sequence[Any], anchors: Sequence[Any], sizes: Sizes
) -> Any:
    if not are_plain(*scores, *deltas, *anchors):
        return None
    _weights_of(self.box_coder, _NO_WEIGHTS)
    _require_stock(self.filter_proposals, self._get_top_n_idx, box_ops.remove_small_boxes)
    given = {name: getattr(self, name) for name in ("nms_thresh", "score_thresh", "min_size")}
    given |= {"pre_nms_top_n": self.pre_nms_top_n(), "post_nms_top_n": self.post_nms_top_n()}
    maps = [x for level in zip(scores, deltas, strict=True) for x in level]
    inputs = (_on_device_of(maps[0], sizes), _joined(anchors, len(sizes)), *maps)
    boxes, best, counts, *_ = run_node(node_of("Proposal", "torchvision", given), inputs)
    count_served("proposals")
    boxes = _like_the_engines(boxes, deltas[0], torch.exp)
    return _by_image(counts, boxes, _like_the_engines(best, scores[0], torch.sigmoid))


def _proposals_of_the_engine(
    self: Any, scores: Sequence[Any], deltas: Sequence[Any], anchors: Sequence[Any], sizes: Sizes
) -> Any:
    logits, offsets = rpn.concat_box_prediction_layers(scores, deltas)
    boxes = self.box_coder.decode(offsets, anchors).view(len(sizes), -1, 4)
    return self.filter_proposals(boxes, logits, sizes, [x[0].numel() for x in scores])


def _roi_detections(self: Any, logits: Any, deltas: Any, boxes: Sequence[Any], sizes: Sizes) -> Any:
    if not are_plain(logits, deltas, *boxes) or deltas.shape[1:] != (4 * logits.shape[-1],):
        return None
    require_no_gradient(logits, deltas, *boxes)
    _require_stock(box_ops.remove_small_boxes)
    given = {
        "score_thresh": self.score_thresh,
        "nms_thresh": self.nms_thresh,
        "detections_per_img": self.detections_per_img,
        "bbox_reg_weights": _weights_of(self.box_coder),
    }
    parts = [torch.constant_pad_nd(own.float(), (1, 0), image) for image, own in enumerate(boxes)]
    rois = parts[0] if len(parts) == 1 else torch.cat(parts)
    inputs = (logits, deltas, rois, _on_device_of(logits, sizes))
    found, scores, labels, counts, *_ = run_node(
        node_of("RoiDetections", "torchvision", given), inputs
    )
    count_served("postprocess_detections")
    found = _like_the_engines(found, deltas, torch.exp)
    return tuple(_by_image(counts, found, _like_the_engines(scores, logits, _softmax), labels))


def _as_map(rows: Any) -> Any:
    """`[N, anchors, numbers]` is a channels-last map of one column, with one anchor in a cell."""
    images, anchors, numbers = rows.shape
    steps = (anchors * numbers, 1, numbers, numbers)
    return rows.contiguous().as_strided((images, numbers, anchors, 1), steps)


def _dense_detections(
    self: Any, model: str, outputs: Sequence[Sequence[Any]], anchors: Sequence[Any], sizes: Sizes
) -> Any:
    """`outputs` has each level's logits, each level's deltas and maybe each level's centerness."""
    levels = [x for level in zip(*outputs, strict=True) for x in level]
    if not are_plain(*levels, *anchors) or any(x.dim() != 3 for x in levels):
        return None
    require_no_gradient(*levels, *anchors)
    given = {"model": model, "relu": False} | {name: getattr(self, name) for name in _SETTINGS}
    logits, deltas = levels[:2]
    inputs = (_on_device_of(logits, sizes), _joined(anchors, len(sizes)), *map(_as_map, levels))
    boxes, scores, labels, counts, *_ = run_node(
        node_of("DenseDetections", "torchvision", given), inputs
    )
    count_served("postprocess_detections")
    boxes = _like_the_engines(boxes, deltas, torch.neg if model == "fcos" else torch.exp)
    scores = _like_the_engines(scores, logits, _softmax if model == "ssd" else torch.sigmoid)
    images = zip(*_by_image(counts, boxes, scores, labels), strict=True)
    return [{"boxes": own[0], "scores": own[1], "labels": own[2]} for own in images]


def _ssd(self: Any, outputs: dict[str, Any], anchors: Sequence[Any], sizes: Sizes) -> Any:
    _weights_of(self.box_coder, _SSD_WEIGHTS)
    one_level = [[outputs["cls_logits"]], [outputs["bbox_regression"]]]
    return _dense_detections(self, "ssd", one_level, anchors, sizes)


def _retinanet(self: Any, outputs: dict[str, Any], anchors: Sequence[Any], sizes: Sizes) -> Any:
    _weights_of(self.box_coder, _NO_WEIGHTS)
    levels = [outputs["cls_logits"], outputs["bbox_regression"]]
    return _dense_detections(self, "retinanet", levels, [*itertools.chain(*anchors)], sizes)


def _fcos(self: Any, outputs: dict[str, Any], anchors: Sequence[Any], sizes: Sizes) -> Any:
    if type(self.box_coder) is not detection.BoxLinearCoder or not self.box_coder.normalize_by_size:
        raise DeclinedError("the model has a box coder of its own")
    _require_stock(self.box_coder.decode)
    levels = [outputs["cls_logits"], outputs["bbox_regression"], outputs["bbox_ctrness"]]
    return _dense_detections(self, "fcos", levels, [*itertools.chain(*anchors)], sizes)


_PROBE_SIZES = [(40, 60), (48, 50)]


def _anchor_probe(generator: Any) -> tuple[Any, ...]:
    images = SimpleNamespace(tensors=drawn(2, 1, 48, 64), image_sizes=_PROBE_SIZES)
    return generator, images, [drawn(2, 1, 6, 8), drawn(2, 1, 3, 4)]


def _proposal_probe() -> tuple[Any, ...]:
    network = rpn.RegionProposalNetwork(
        None, None, 0.7, 0.3, 9, 0.5, {"testing": 9}, {"testing": 12}, 0.5
    )
    scores, deltas = ([drawn(2, each, 3, 4), drawn(2, each, 2, 2)] for each in (1, 4))
    return network.eval(), scores, deltas, [drawn_boxes(16, 60)] * 2, _PROBE_SIZES


def _head_with(coder: Any) -> Any:
    return SimpleNamespace(box_coder=coder, **dict(zip(_SETTINGS, (0.3, 0.4, 9, 12), strict=True)))


def _roi_probe() -> tuple[Any, ...]:
    boxes = drawn_boxes(30, 60).split([20, 10])
    return (
        _head_with(detection.BoxCoder(_SSD_WEIGHTS)),
        drawn(30, 3) * 3,
        drawn(30, 12),
        boxes,
        _PROBE_SIZES,
    )


def _dense_probe(coder: Any, levels: list[int] | None) -> tuple[Any, ...]:
    def split(x: Any, axis: int) -> Any:
        return x.split(levels, axis) if levels else x

    columns = {"cls_logits": 3, "bbox_regression": 4, "bbox_ctrness": 1}
    outputs = {name: split(drawn(2, 20, count) * 2 - 0.5, 1) for name, count in columns.items()}
    return _head_with(coder), outputs, [split(drawn_boxes(20, 60), 0)] * 2, _PROBE_SIZES


def _entry(name: str, place: str, parameters: str, *rest: Any) -> Entry:
    return Entry(name, f"torchvision.models.detection.{place}", f"self {parameters}", *rest)


def _last_step(place: str, parameters: str, *rest: Any) -> Entry:
    name = "postprocess_detections"
    return _entry(name, f"{place}.{name}", f"{parameters} image_shapes", *rest)


ENTRIES = [
    _entry(
        "anchors",
        "anchor_utils:AnchorGenerator.forward",
        "image_list feature_maps",
        _anchors,
        lambda: _anchor_probe(anchor_utils.AnchorGenerator((9, 20), (0.5, 1))),
    ),
    _entry(
        "anchors",
        "anchor_utils:DefaultBoxGenerator.forward",
        "image_list feature_maps",
        _default_boxes,
        lambda: _anchor_probe(anchor_utils.DefaultBoxGenerator([[2], [2, 3]], steps=[8, 15])),
    ),
    _entry(
        "proposals",
        "rpn:RegionProposalNetwork.forward",
        "images features targets",
        _proposals,
        _proposal_probe,
        at_the_proposals,
        _proposals_of_the_engine,
    ),
    _last_step(
        "roi_heads:RoIHeads", "class_logits box_regression proposals", _roi_detections, _roi_probe
    ),
    _last_step(
        "ssd:SSD",
        "head_outputs image_anchors",
        _ssd,
        lambda: _dense_probe(detection.BoxCoder(_SSD_WEIGHTS), None),
    ),
    _last_step(
        "retinanet:RetinaNet",
        "head_outputs anchors",
        _retinanet,
        lambda: _dense_probe(detection.BoxCoder(_NO_WEIGHTS), [14, 6]),
    ),
    _last_step(
        "fcos:FCOS",
        "head_outputs anchors",
        _fcos,
        lambda: _dense_probe(detection.BoxLinearCoder(True), [14, 6]),
    ),
]
