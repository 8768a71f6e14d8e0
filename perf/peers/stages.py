"""The stages as torchvision and OpenVINO run them, from the convolutions' outputs on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import openvino as ov
import openvino.opset13 as ops
import torch
from openvino.utils.node_factory import NodeFactory
from torchvision.models.detection import _utils, rpn
from torchvision.models.detection.fcos import FCOS
from torchvision.models.detection.retinanet import RetinaNet
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.ssd import SSD

Maps = Sequence[torch.Tensor]
Sizes = list[tuple[int, int]]
Results = tuple[torch.Tensor, ...]

ONE_STAGE = {
    "retinanet": (RetinaNet, _utils.BoxCoder((1, 1, 1, 1)), (0.05, 0.5, 1000, 300)),
    "fcos": (FCOS, _utils.BoxLinearCoder(True), (0.2, 0.6, 1000, 100)),
    "ssd": (SSD, _utils.BoxCoder((10, 10, 5, 5)), (0.01, 0.45, 400, 200)),
    "ssdlite": (SSD, _utils.BoxCoder((10, 10, 5, 5)), (0.001, 0.55, 300, 300)),
}
"""Each model's class, its coder, and its defaults for `SETTINGS`."""
SETTINGS = ("score_thresh", "nms_thresh", "topk_candidates", "detections_per_img")


def _packed(*by_image: Sequence[torch.Tensor]) -> Results:
    return (*map(torch.cat, by_image), torch.tensor([len(rows) for rows in by_image[0]]))


def proposals(
    scores: Maps, deltas: Maps, sizes: Sizes, anchors: torch.Tensor, **given: Any
) -> Results:
    settings = {"pre_nms_top_n": 1000, "post_nms_top_n": 1000, "nms_thresh": 0.7} | given
    for key in ("pre_nms_top_n", "post_nms_top_n"):
        settings[key] = {"testing": settings[key]}
    network = rpn.RegionProposalNetwork(None, None, 0.7, 0.3, 256, 0.5, **settings).eval()
    logits, offsets = rpn.concat_box_prediction_layers(scores, deltas)
    boxes = network.box_coder.decode(offsets, [anchors] * len(sizes)).view(len(sizes), -1, 4)
    return _packed(*network.filter_proposals(boxes, logits, sizes, [x[0].numel() for x in scores]))


def roi_detections(
    logits: torch.Tensor, deltas: torch.Tensor, boxes: Maps, sizes: Sizes, **given: Any
) -> Results:
    settings = {"score_thresh": 0.05, "nms_thresh": 0.5, "detections_per_img": 100} | given
    coder = _utils.BoxCoder(given.get("bbox_reg_weights", (10, 10, 5, 5)))
    heads = SimpleNamespace(box_coder=coder, **settings)
    return _packed(*RoIHeads.postprocess_detections(heads, logits, deltas, boxes, sizes))


def dense_detections(
    scores: Maps,
    deltas: Maps,
    sizes: Sizes,
    anchors: torch.Tensor,
    centerness: Maps | None = None,
    *,
    model: str,
    **given: Any,
) -> Results:
    kind, coder, defaults = ONE_STAGE[model]
    counts = [x[0].numel() // 4 for x in deltas]

    def rows_of(maps: Maps) -> Any:
        """As the models' heads join their levels."""
        rows = [
            x.permute(0, 2, 3, 1).reshape(len(x), n, -1) for x, n in zip(maps, counts, strict=True)
        ]
        joined = torch.cat(rows, 1)
        return joined if kind is SSD else list(joined.split(counts, 1))

    outputs = {"cls_logits": rows_of(scores), "bbox_regression": rows_of(deltas)}
    if centerness is not None:
        outputs["bbox_ctrness"] = rows_of(centerness)
        outputs["bbox_regression"] = [x.relu() for x in outputs["bbox_regression"]]
    each = anchors if kind is SSD else list(anchors.split(counts))
    head = SimpleNamespace(box_coder=coder, **dict(zip(SETTINGS, defaults, strict=True)) | given)
    found = kind.postprocess_detections(head, outputs, [each] * len(sizes), sizes)
    return _packed(*([image[key] for image in found] for key in ("boxes", "scores", "labels")))


def openvino_operation(
    name: str, opset: int, attributes: dict[str, Any], inputs: Sequence[Any], compile: Any = None
) -> Callable[[], tuple[Any, ...]]:
    """One operation on one thread. `compile` takes a model and its configuration."""
    given = [ops.parameter(x.shape, x.dtype) for x in inputs]
    model = ov.Model(NodeFactory(f"opset{opset}").create(name, given, attributes).outputs(), given)
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = compile(model, config) if compile else ov.compile_model(model, "CPU", config)
    return lambda: compiled(list(inputs), share_inputs=True).to_tuple()
