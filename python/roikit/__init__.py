"""The operators at the end of an object detector, with each engine's exact answer.

>>> pooled = roikit.roi_align(features, boxes, 7, spatial_scale=0.25)

Arrays are NumPy's, or any that support DLPack, on the CPU or CUDA; the same kind comes back.
`roikit.torch`, `roikit.onnxruntime` and `roikit.openvino` speed up those engines' own models, and
import their engine when they are first used.
"""

import importlib
from types import ModuleType

from . import _native  # noqa: F401  (it must come before _core)

# isort: split
from . import _core
from ._attention import deformable_attention
from ._functions import (
    concat,
    deformable_ps_roi_pool,
    multi_level_roi_align,
    prior_box,
    prior_box_clustered,
    ps_roi_align,
    ps_roi_pool,
    region_yolo,
    roi_align,
    roi_align_rotated,
    roi_pool,
    yolo_box,
    yolo_box_head,
)
from ._graphs import CompiledGraph, Graph
from ._masks import (
    heatmap_keypoints,
    mask_iou,
    paste_masks,
    prototype_masks,
    scale_coordinates,
    scale_masks,
)
from ._nodes import Descriptor, Node, Primitive, info, operators, reorder
from ._run import set_num_threads, synchronize
from ._selection import (
    batched_nms,
    detection_output,
    generate_proposals,
    match,
    nms,
    nms_rotated,
    pairwise_iou,
    rotated_iou,
    select_detections,
    soft_nms,
    top_detections,
)
from ._stages import anchors, default_boxes, dense_detections, proposal, roi_detections
from ._yolo import Detections, decode_yolo

__version__ = _core.version
__all__ = [
    "CompiledGraph",
    "Descriptor",
    "Detections",
    "Graph",
    "Node",
    "Primitive",
    "anchors",
    "batched_nms",
    "concat",
    "decode_yolo",
    "default_boxes",
    "deformable_attention",
    "deformable_ps_roi_pool",
    "dense_detections",
    "detection_output",
    "generate_proposals",
    "heatmap_keypoints",
    "info",
    "mask_iou",
    "match",
    "multi_level_roi_align",
    "nms",
    "nms_rotated",
    "operators",
    "pairwise_iou",
    "paste_masks",
    "prior_box",
    "prior_box_clustered",
    "proposal",
    "prototype_masks",
    "ps_roi_align",
    "ps_roi_pool",
    "region_yolo",
    "reorder",
    "roi_align",
    "roi_align_rotated",
    "roi_detections",
    "roi_pool",
    "rotated_iou",
    "scale_coordinates",
    "scale_masks",
    "select_detections",
    "set_num_threads",
    "soft_nms",
    "synchronize",
    "top_detections",
    "yolo_box",
    "yolo_box_head",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("torch", "onnxruntime", "openvino"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
