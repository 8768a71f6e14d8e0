"""Models in the real OpenVINO, with and without roikit."""

import sys

import numpy as np
import openvino as ov
import openvino.opset15 as ops
import pytest
import roikit.__main__
import roikit.openvino
from openvino.utils.node_factory import NodeFactory
from samples import assert_close, corners, features, rois, scores

F32 = {"INFERENCE_PRECISION_HINT": "f32"}
X, ROIS = features(), rois()
APART = [X, ROIS[:, 1:].copy(), ROIS[:, 0].astype(np.int64)]
ALIGN = {"pooled_h": 3, "pooled_w": 2, "sampling_ratio": 2, "spatial_scale": 0.5}
GROUPS = {
    "output_dim": 2,
    "group_size": 3,
    "spatial_scale": 0.5,
    "spatial_bins_x": 2,
    "spatial_bins_y": 2,
}
SIZES = [np.array([3, 4]), np.array([100, 200])]
PRIOR = {"min_size": [20.0], "aspect_ratio": [2.0], "offset": 0.5, "variance": [0.1]}
BOXES = [corners(160).reshape(2, 80, 4), scores(2, 3, 80)]
LIMITS = [np.array([9]), np.float32([0.4]), np.float32([0.3])]
TURNED = np.column_stack([corners(9) + 2, scores(9)])
SSD = [
    features(1, 24),
    scores(1, 18),
    np.stack([corners(6, 1).ravel(), np.full(24, 0.1, "f4")])[None],
]
DETECTION = {"nms_threshold": 0.5, "keep_top_k": [5], "normalized": True}
OPERATIONS = [
    ("ROIAlign", 3, ALIGN | {"mode": "max"}, APART),
    ("ROIAlign", 9, ALIGN | {"mode": "avg", "aligned_mode": "half_pixel"}, APART),
    ("ROIAlignRotated", 15, ALIGN | {"clockwise_mode": True}, [X, TURNED, APART[2]]),
    ("ROIPooling", 2, {"output_roi": [3, 2], "spatial_scale": 0.5, "method": "max"}, [X, ROIS]),
    ("PSROIPooling", 1, GROUPS | {"mode": "average"}, [X, ROIS]),
    (
        "DeformablePSROIPooling",
        1,
        GROUPS | {"part_size": 3, "trans_std": 0.1},
        [X, ROIS, features(9, 2, 3, 3)],
    ),
    (
        "ExperimentalDetectronROIFeatureExtractor",
        6,
        {"output_size": 3, "sampling_ratio": 2, "pyramid_scales": [4, 8], "aligned": False},
        [corners(20, 300), features(1, 4, 64, 64), features(1, 4, 32, 32)],
    ),
    ("PriorBox", 1, PRIOR, SIZES),
    ("PriorBox", 8, PRIOR, SIZES),
    (
        "PriorBoxClustered",
        1,
        {"width": [9.0], "height": [5.0], "offset": 0.5, "variance": [0.1]},
        SIZES,
    ),
    ("NonMaxSuppression", 5, {"sort_result_descending": True}, BOXES + LIMITS),
    (
        "NonMaxSuppression",
        9,
        {"box_encoding": "center", "sort_result_descending": False, "output_type": "i32"},
        BOXES + LIMITS[:2],
    ),
    ("NMSRotated", 13, {}, [TURNED[None], scores(1, 2, 9), *LIMITS]),
    ("DetectionOutput", 1, DETECTION | {"num_classes": 3}, SSD),
    ("DetectionOutput", 8, DETECTION, SSD),
    (
        "GenerateProposals",
        9,
        {"min_size": 0.0, "nms_threshold": 0.3, "pre_nms_count": 20, "post_nms_count": 20},
        [
            np.float32([[20, 20, 1]]),
            corners(24).reshape(3, 4, 2, 4),
            features(1, 8, 3, 4),
            scores(1, 2, 3, 4),
        ],
    ),
]


def model_of(name, opset, attributes, inputs, free_axis=False):
    given = [
        ops.parameter([-1, *a.shape[1:]] if free_axis and a.ndim > 1 else a.shape, a.dtype)
        for a in inputs
    ]
    node = NodeFactory(f"opset{opset}").create(name, given, attributes)
    for i, output in enumerate(node.outputs()):
        output.get_tensor().set_names({f"y{i}"})
    return ov.Model(node.outputs(), given)


def assert_same(model, compiled, inputs, served=True):
    want, before = ov.compile_model(model, "CPU", F32)(inputs), roikit.openvino.calls()
    found = compiled(inputs)
    assert (roikit.openvino.calls() > before) == served
    for i, port in enumerate(model.outputs):
        assert compiled.outputs[i].get_names() == port.get_names()
        assert_close(found[i], want[i])
    return want


@pytest.mark.parametrize("free_axis", [False, True])
@pytest.mark.parametrize("operation", OPERATIONS, ids=[f"{o[0]}-{o[1]}" for o in OPERATIONS])
def test_each_operation_matches(operation, free_axis):
    model = model_of(*operation, free_axis)
    compiled = roikit.openvino.compile_model(model, F32)
    assert [kind for kind, _ in compiled.roikit_report.replaced] == [operation[0]], (
        compiled.roikit_report
    )
    assert assert_same(model_of(*operation), compiled, operation[3])[0].any()


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
@pytest.mark.parametrize("least", [0.5, 2])
def test_suppression_at_its_thresholds(threshold, least):
    boxes = np.float32([[[0, 0, 2, 2], [0, 0, 2, 1], [0, 0, 2, 2], [5, 5, 6, 6], [8, 8, 9, 9]]])
    inputs = [
        boxes,
        np.float32([[[0.9, 0.8, 0.7, 0.6, 0.5]]]),
        np.array([9]),
        np.float32([threshold]),
        np.float32([least]),
    ]
    model = model_of("NonMaxSuppression", 9, {}, inputs)
    assert_same(model, roikit.openvino.compile_model(model, F32), inputs)


def test_soft_suppression_is_left():
    inputs = [*BOXES, *LIMITS, np.float32([0.5])]
    model = model_of("NonMaxSuppression", 9, {}, inputs)
    compiled = roikit.openvino.compile_model(model, F32)
    assert "soft_nms_sigma" in str(compiled.roikit_report)
    assert_same(model, compiled, inputs, served=False)


@pytest.mark.parametrize("opset", [10, 16])
def test_an_onnx_file_with_a_subgraph(opset, tmp_path):
    import onnx

    text = f"""<ir_version: 8, opset_import: ["": {opset}]>
        main (bool[1] c, float[2,18,20,24] x, float[9,4] r, int64[9] i) => (float[9,18,1,1] y)
        {{ y = If(c) <
        then_branch = a() => (float[9,18,1,1] p) {{ p = RoiAlign(x, r, i) }},
        else_branch = b() => (float[9,18,1,1] q) {{ q = RoiAlign<sampling_ratio = 1>(x, r, i) }}
        > }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "a.onnx")
    compiled = roikit.openvino.compile_model(tmp_path / "a.onnx", F32)
    assert len(compiled.roikit_report.replaced) == 2
    assert_same(ov.Core().read_model(tmp_path / "a.onnx"), compiled, [np.array([True]), *APART])


@pytest.mark.parametrize(
    "operation", [OPERATIONS[1], OPERATIONS[3], OPERATIONS[10]], ids=lambda o: o[0]
)
def test_the_extension_alone_swaps_a_file_and_reads_a_converted_one(
    operation, tmp_path, monkeypatch
):
    model = model_of(*operation)
    ov.save_model(model, tmp_path / "a.xml")
    monkeypatch.setattr(
        sys, "argv", ["roikit", "convert", str(tmp_path / "a.xml"), str(tmp_path / "b.xml")]
    )
    assert roikit.__main__.main() == 0
    assert "Roikit" in (tmp_path / "b.xml").read_text()
    core = ov.Core()
    core.add_extension(roikit.openvino.library_path())
    for name in ("a.xml", "b.xml"):
        assert_same(model, core.compile_model(tmp_path / name, "CPU", F32), operation[3])


def test_a_bad_batch_index_is_the_requests_error():
    compiled = roikit.openvino.compile_model(model_of(*OPERATIONS[0]), F32)
    with pytest.raises(RuntimeError, match=r"RoiAlign \(openvino\)"):
        compiled([*APART[:2], APART[2] + 5])
