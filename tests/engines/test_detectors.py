"""examples/detector.cpp gives the engines' detections on the same weights."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from peers import stages as peers
from peers.case import PROGRAM
from torch import nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import MultiScaleRoIAlign

GRAPHS = Path(__file__).parents[2] / "examples" / "detectors"
SHAPES = [(1, 3, 320, 480), (4, 3, 128, 96), (1, 3, 200, 333), (4, 3, 32, 64)]


class Layers(nn.ModuleDict):
    """A graph file's layers with weights. Calling it runs the backbone."""

    out_channels = 16

    def __init__(self, graph, first_level):
        super().__init__()
        self.first_level, self.nodes = first_level, {n["name"]: n for n in graph["nodes"]}
        for given in (node.get("attributes", {}) for node in graph["nodes"]):
            if "weights" not in given:
                continue
            outputs, inputs, *sides = given["shape"]
            layer = nn.Linear(inputs, outputs)
            if sides:
                layer = nn.Conv2d(inputs, outputs, sides, given.get("stride", 1), sides[0] // 2)
            nn.init.kaiming_normal_(layer.weight, a=0 if given.get("relu") else 2)
            self[given["weights"]] = layer

    def forward(self, x):
        levels = {name: (x := layer(x).relu()) for name, layer in self.items() if name[0] == "p"}
        return dict(list(levels.items())[self.first_level - 1 :])


def without_resizing(model):
    def images_of(pictures, targets):
        return ImageList(pictures, [tuple(pictures.shape[2:])] * len(pictures)), targets

    model.transform.forward = images_of
    model.transform.postprocess = lambda detections, *_: detections
    model.eval()
    return lambda x: [(one["labels"], one["scores"], one["boxes"]) for one in model(x)]


def faster_rcnn(layers):
    box_head, predictor = TwoMLPHead(784, 64), FastRCNNPredictor(64, 5)
    box_head.fc6, box_head.fc7 = layers["fc6"], layers["fc7"]
    predictor.cls_score, predictor.bbox_pred = layers["logits"], layers["offsets"]
    pool = MultiScaleRoIAlign(["p2", "p3", "p4", "p5"], 7, 2)
    model = detection.FasterRCNN(
        layers,
        rpn_anchor_generator=AnchorGenerator((32, 64, 128, 256), (0.5, 1, 2)),
        box_roi_pool=pool,
        box_head=box_head,
        box_predictor=predictor,
        rpn_pre_nms_top_n_test=200,
        rpn_post_nms_top_n_test=100,
        rpn_score_thresh=0.05,
    )
    head = model.rpn.head
    head.conv[0][0], head.cls_logits, head.bbox_pred = (
        layers[n] for n in ("hidden", "scores", "deltas")
    )
    return without_resizing(model)


def ssd(layers):
    layers.out_channels = [16] * 3
    model = detection.ssd.SSD(layers, DefaultBoxGenerator([[2], [2, 3], [2]]), (1, 1), 5)
    for name, head in (
        ("scores", model.head.classification_head),
        ("deltas", model.head.regression_head),
    ):
        head.module_list = nn.ModuleList(layers[f"{name}{level}"] for level in (3, 4, 5))
    return without_resizing(model)


def rfcn(layers):
    """OpenVINO has the proposals and the pooling, and torchvision the last step."""

    def in_openvino(node, opset, op, own_attribute, *inputs, **more):
        given = layers.nodes[node]["attributes"].items()
        kept = {
            k: list(map(float, v)) if isinstance(v, list) else v
            for k, v in given
            if k != own_attribute
        }
        arrays = [x.contiguous().numpy() for x in inputs]
        return torch.from_numpy(peers.openvino_operation(op, opset, kept | more, arrays)()[0])

    def detect(picture):
        [x], size = layers(picture[None]).values(), tuple(picture.shape[1:])
        hidden = layers["hidden"](x).relu()
        scores = (
            layers["scores"](hidden).view(2, 6, *x.shape[2:]).softmax(0).view(1, 12, *x.shape[2:])
        )
        inputs = (scores, layers["deltas"](hidden), torch.tensor([*size, 1.0]))
        rois = in_openvino("proposals", 4, "Proposal", "score_activation", *inputs)
        rois = rois[(rois[:, 0] == -1).cumsum(0) == 0]
        logits, offsets = (
            in_openvino(
                node, 1, "PSROIPooling", "vote", layers[maps](x), rois, mode="average"
            ).mean((2, 3))
            for node, maps in (("logits", "class_maps"), ("offsets", "offset_maps"))
        )
        found = peers.roi_detections(logits, offsets[:, 4:].repeat(1, 5), [rois[:, 1:]], [size])
        return found[2], found[1], found[0]

    return lambda pictures: [detect(picture) for picture in pictures]


# Lowering a bias leaves few proposals or detections, and then none.
@pytest.mark.parametrize("amount", ["many", "few", "none"])
@pytest.mark.parametrize(
    ("engine", "first_level", "biases", "lowered"),
    [
        (faster_rcnn, 2, {"scores": slice(None)}, 5.1),
        (rfcn, 4, {"class_maps": slice(9, None)}, 3.3),
        (ssd, 3, {f"scores{k}": None for k in (3, 4, 5)}, 6.9),
    ],
    ids=["faster_rcnn", "rfcn", "ssd"],
)
@torch.no_grad()
def test_it_gives_the_engines_detections(engine, first_level, biases, lowered, amount, tmp_path):
    torch.manual_seed(0)
    graph = GRAPHS / f"{engine.__name__}.json"
    layers = Layers(json.loads(graph.read_text()), first_level)
    for name, objects in biases.items():
        bias = layers[name].bias
        bias[objects or torch.arange(len(bias)) % 5 > 0] -= {"many": 0, "few": lowered, "none": 30}[
            amount
        ]
    for name, values in layers.state_dict().items():
        values.numpy().tofile(tmp_path / name)
    pictures = {"x".join(map(str, shape)): torch.randn(shape) for shape in SHAPES}
    for name, values in pictures.items():
        values.numpy().tofile(tmp_path / name)
    command = [Path(PROGRAM).parent / "examples" / "detector", graph, ".", *pictures]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    lines = [line.split() for line in done.stdout.splitlines()]
    assert {"many": len(lines) > 400, "few": 0 < len(lines) < 400, "none": not lines}[amount], len(
        lines
    )
    for name, batch in pictures.items():
        for image, columns in enumerate(engine(layers)(batch)):
            found = np.float32(
                [line[2:] for line in lines if line[:2] == [name, str(image)]]
            ).reshape(-1, 6)
            want = torch.column_stack(columns).numpy()
            # The convolutions round otherwise, so rows whose scores all but tie may change places.
            assert found.shape == want.shape
            np.testing.assert_allclose(found[:, 1], want[:, 1], atol=1e-4)
            assert all(np.abs(want - row).max(1).min() < 0.01 for row in found)
