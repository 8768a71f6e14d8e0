"""Small detectors to export, and the means to run an export with and without its fusions."""

import numpy as np
import onnx
import onnxruntime
import roikit.onnxruntime
import roikit.openvino
import torch
from torch import nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNPredictor

CLASSES = 4
IN_F32 = {"INFERENCE_PRECISION_HINT": "f32"}


class Pyramid(nn.Module):
    """Maps at the strides 8, 16 and 32."""

    out_channels = 8

    def __init__(self):
        super().__init__()
        self.levels = nn.ModuleList(nn.Conv2d(3, 8, stride, stride) for stride in (8, 16, 32))

    def forward(self, x):
        return {str(i): level(x) for i, level in enumerate(self.levels)}


def r_cnn(with_masks):
    torch.manual_seed(0)
    parts = {
        "min_size": 192,
        "max_size": 288,
        "rpn_anchor_generator": AnchorGenerator([[24], [64], [160]], [[0.5, 1, 2]] * 3),
        "rpn_post_nms_top_n_test": 40,
        "box_head": TwoMLPHead(8 * 7 * 7, 16),
        "box_predictor": FastRCNNPredictor(16, CLASSES),
        "box_detections_per_img": 12,
    }
    if with_masks:
        parts |= {"mask_head": nn.Identity(), "mask_predictor": MaskRCNNPredictor(8, 4, CLASSES)}
    model = (detection.MaskRCNN if with_masks else detection.FasterRCNN)(Pyramid(), **parts)
    for layer in (model.rpn.head.cls_logits, model.roi_heads.box_predictor.cls_score):
        nn.init.normal_(layer.weight, std=4)
    return model.eval().requires_grad_(False)


def ssd():
    torch.manual_seed(0)
    backbone = Pyramid()
    backbone.out_channels = [8] * 3
    limits = {"topk_candidates": 30, "detections_per_img": 25}
    model = detection.ssd.SSD(backbone, DefaultBoxGenerator([[2]] * 3), (96, 96), CLASSES, **limits)
    return model.eval().requires_grad_(False)


def pictures(*shape, seed=1):
    return np.random.default_rng(seed).random(shape, np.float32)


def with_constant(path, old, new):
    """The model, in which each constant of that one number has another."""
    model = onnx.load(path)
    nodes = (node for node in model.graph.node if node.op_type == "Constant")
    tensors = [*model.graph.initializer, *(node.attribute[0].t for node in nodes)]
    changed = 0
    for tensor in tensors:
        numbers = onnx.numpy_helper.to_array(tensor)
        if numbers.size == 1 and numbers.dtype.kind == "f" and np.isclose(numbers, old).all():
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.full_like(numbers, new), tensor.name))
            changed += 1
    assert changed
    return model


def saved(model, folder):
    onnx.save(model, folder / "changed.onnx")
    return folder / "changed.onnx"


def assert_same(ours, theirs):
    for own, wanted in zip(ours, theirs, strict=True):
        assert (own.shape, own.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(own, wanted, rtol=2e-4, atol=2e-4)


class Export:
    """A file in one engine with roikit, which is held against ONNX Runtime's own results."""

    def __init__(self, path, engine="onnxruntime"):
        self._stock = onnxruntime.InferenceSession(path)
        self._names = [port.name for port in self._stock.get_inputs()]
        if engine == "openvino":
            ours = roikit.openvino.compile_model(path, IN_F32)
            self._run = lambda given: list(ours(given).values())
        else:
            ours = roikit.onnxruntime.InferenceSession(path)
            self._run = lambda given: ours.run(None, given)
        self.report = ours.roikit_report
        self.replaced = [op for op, _ in self.report.replaced]
        self.left = {op: why for op, _, why in self.report.left}

    def check(self, *inputs):
        """Returns the outputs."""
        given = dict(zip(self._names, inputs, strict=True))
        theirs = self._stock.run(None, given)
        assert_same(self._run(given), theirs)
        return theirs
