"""Whole stages of torchvision's exported detectors, fused in ONNX Runtime and OpenVINO."""

import functools
import math

import numpy as np
import onnx
import pytest
import roikit.onnxruntime
import torch
from exported import Export, pictures, r_cnn, saved, ssd, with_constant
from peers.exports import Through, export
from torchvision.ops import MultiScaleRoIAlign

in_engines = pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
MODELS = {"faster": lambda: r_cnn(False), "mask": lambda: r_cnn(True), "ssd": ssd}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def path_of(name, batch=1, opset=17):
        path = tmp_path_factory.mktemp(name) / "model.onnx"
        options = {"input_names": ["x"], "dynamic_axes": {"x": {2: "h", 3: "w"}}}
        given = torch.from_numpy(pictures(batch, 3, 128, 160))
        return export(MODELS[name](), (given,), path, opset_version=opset, **options)

    return path_of


@pytest.mark.parametrize(
    ("name", "engine", "batch", "opset", "stages"),
    [
        ("faster", "onnxruntime", 2, 17, {"MultiLevelRoiAlign": 1, "RoiDetections": 2}),
        ("faster", "openvino", 1, 17, {"MultiLevelRoiAlign": 1, "RoiDetections": 1}),
        ("mask", "onnxruntime", 1, 17, {"MultiLevelRoiAlign": 2, "PasteMasks": 1}),
        ("mask", "onnxruntime", 2, 11, {"MultiLevelRoiAlign": 2, "PasteMasks": 2}),
        ("mask", "openvino", 1, 17, {"MultiLevelRoiAlign": 2, "PasteMasks": 1}),
        ("ssd", "onnxruntime", 2, 11, {"DenseDetections": 2}),
        ("ssd", "openvino", 1, 17, {"DenseDetections": 1}),
    ],
)
def test_the_detections_are_the_same_at_any_size(exported, name, engine, batch, opset, stages):
    model = Export(exported(name, batch, opset), engine)
    assert ({op: model.replaced.count(op) for op in stages}, model.left) == (stages, {})
    for size in [(128, 160), (200, 90)]:
        assert len(model.check(pictures(batch, 3, *size, seed=2))[0]) >= 10


@in_engines
@pytest.mark.parametrize(("name", "threshold"), [("mask", 0.05), ("ssd", 0.01)])
def test_there_may_be_no_detection(exported, name, threshold, engine, tmp_path):
    path = saved(with_constant(exported(name), threshold, 0.9), tmp_path)
    model = Export(path, engine)
    assert model.left == {}
    assert len(model.check(np.full((1, 3, 128, 160), 0.45, np.float32))[0]) == 0


def test_a_simplified_export_is_fused_too(exported, tmp_path):
    import onnxslim

    model = Export(saved(onnxslim.slim(str(exported("mask"))), tmp_path))
    assert model.left == {}
    assert {"MultiLevelRoiAlign", "RoiDetections", "PasteMasks"} <= set(model.replaced)
    model.check(pictures(1, 3, 100, 150))


@pytest.mark.parametrize(
    ("old", "new", "op", "why"),
    [
        (0.01, 0.5, "RoiDetections", "its choice of candidates differs"),
        (math.log(1000 / 16), 3, "RoiDetections", "its decoding of boxes differs"),
        (1e-6, 1e-3, "MultiLevelRoiAlign", "the choice of each box's level differs"),
    ],
)
def test_a_stage_with_another_rule_is_left(exported, old, new, op, why, tmp_path):
    model = Export(saved(with_constant(exported("mask"), old, new), tmp_path))
    assert op not in model.replaced
    assert model.left[op].startswith(why)
    assert "PasteMasks" in model.replaced
    model.check(pictures(1, 3, 128, 160))


def test_the_trial_finds_what_the_pattern_passes_over(exported, tmp_path):
    changed = onnx.load(exported("mask"))
    [softmax] = (node for node in changed.graph.node if node.op_type == "Softmax")
    softmax.attribute[0].i = 0
    model = Export(saved(changed, tmp_path))
    assert model.left == {
        "RoiDetections": "on drawn inputs it gives other results than roikit's node"
    }
    model.check(pictures(1, 3, 128, 160))


def test_a_stage_whose_inside_is_read_is_left(exported, tmp_path):
    changed = onnx.load(exported("faster"))
    inner = next(node for node in changed.graph.node if node.op_type == "RoiAlign").output[0]
    changed.graph.output.append(onnx.ValueInfoProto(name=inner))
    model = Export(saved(changed, tmp_path))
    assert model.left == {"MultiLevelRoiAlign": f"the model also reads {inner}, from within it"}
    model.check(pictures(1, 3, 128, 160))


def test_a_broken_model_gets_the_engines_message(exported):
    changed = onnx.load(exported("faster"))
    next(node for node in changed.graph.node if node.op_type == "Add").input.pop()
    with pytest.raises(Exception, match="has input size 1"):
        roikit.onnxruntime.InferenceSession(changed)


def test_a_converted_model_is_valid_and_converts_to_itself(exported):
    once, report = roikit.onnxruntime.convert(exported("mask"))
    onnx.checker.check_model(once)
    twice, again = roikit.onnxruntime.convert(once)
    assert (twice, again) == (once, report)


@in_engines
def test_weights_may_lie_in_another_file(exported, engine, tmp_path):
    onnx.save(onnx.load(exported("faster")), tmp_path / "a.onnx", save_as_external_data=True)
    model = Export(tmp_path / "a.onnx", engine)
    assert {"MultiLevelRoiAlign", "RoiDetections"} <= set(model.replaced)
    model.check(pictures(1, 3, 128, 160))


@pytest.mark.parametrize("dynamo", [False, True])
def test_pooling_from_both_exporters_takes_odd_boxes(dynamo, tmp_path):
    maps = [pictures(1, 4, side, side) for side in (64, 32, 16)]
    boxes = np.float32(
        [
            *([10, 20, 10 + side, 20 + side] for side in (3, 111, 112, 223, 224, 500)),
            [5, 5, 5, 5],
            [30, 10, 20, 50],  # its area is negative
            [90, 70, 20, 10],  # both its sides are
            [-40, -40, 9, 9],
        ]
    )
    layer = Through(
        MultiScaleRoIAlign(["0", "1", "2"], (3, 5), 2),
        lambda pool, *x: pool(dict(zip("012", x, strict=False)), [x[3]], [(256, 256)]),
    )
    given = tuple(map(torch.from_numpy, (*maps, boxes)))
    model = Export(export(layer, given, tmp_path / "pool.onnx", dynamo=dynamo))
    assert model.replaced == ["MultiLevelRoiAlign"]
    model.check(*maps, boxes)
