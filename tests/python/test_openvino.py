"""Models in the real OpenVINO, with and without roikit."""

import contextlib
import io
import os
import re
import subprocess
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
PROPOSAL = {"base_size": 16, "feat_stride": 16, "min_size": 4, "ratio": [0.5, 2.0], "scale": [2.0]}
PROPOSAL |= {"pre_nms_topn": 30, "post_nms_topn": 8, "nms_thresh": 0.5}
RPN = [scores(2, 4, 5, 6), features(2, 8, 5, 6) / 4, np.float32([80, 96, 1])]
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
    ("Proposal", 1, PROPOSAL, RPN),
    ("Proposal", 4, PROPOSAL | {"framework": "tensorflow", "normalize": True}, RPN),
    (
        "DetectionOutput",
        8,
        DETECTION | {"objectness_score": 0.3},
        [*SSD, scores(1, 12), features(1, 24)[:, ::-1].copy()],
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


@pytest.mark.parametrize("operation", [OPERATIONS[10], OPERATIONS[12]], ids=lambda o: o[0])
def test_suppression_takes_any_setting_that_the_engine_takes(operation):
    # Each box is there twice, so some overlaps are whole.
    boxes, settings = np.repeat(operation[3][0][:1, :5], 2, axis=1), operation[3][2:]
    inputs = [boxes, scores(1, 2, 10), *settings]
    model = model_of(*operation[:3], inputs)
    compiled = roikit.openvino.compile_model(model, F32)
    odd = [np.nan, np.inf, -np.inf, 1.5, 0, -0.5]
    for port, values in ((2, [1, 2**31 - 1]), (3, odd), (4, odd)):
        for value in values:
            changed = np.array([value], inputs[port].dtype)
            assert_same(model, compiled, [*inputs[:port], changed, *inputs[port + 1 :]])
    # Without a positive limit the engine leaves its outputs unwritten.
    for limit in (0, -1):
        found = compiled([*inputs[:2], np.array([limit]), *inputs[3:]])
        assert (found[0].shape, found[2][0]) == ((0, 3), 0)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_rotated_box_that_is_not_finite_meets_no_other(value):
    many = [corners(1000)[None], scores(1, 1, 1000), np.array([1000]), *LIMITS[1:]]
    boxes = np.float32([[[10, 10, 4, 4, 0], [50, 50, 2, 2, 0]]])
    few = [boxes, np.float32([[[0.9, 0.8]]]), LIMITS[0], np.float32([0.1]), LIMITS[2]]
    upright = roikit.openvino.compile_model(model_of("NonMaxSuppression", 9, {}, many), F32)
    rotated = roikit.openvino.compile_model(model_of("NMSRotated", 13, {}, few), F32)
    for field in range(5):
        odd, before = boxes.copy(), roikit.openvino.calls()
        odd[0, 1, field] = value
        upright(many)  # leaves its numbers in the scratch
        assert rotated([odd, *few[1:]])[0].tolist() == [[0, 0, 0], [0, 0, 1]]
        assert roikit.openvino.calls() == before + 2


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


ONE_THREAD = {"INFERENCE_NUM_THREADS": 1}


def core_with_extension():
    core = ov.Core()
    core.add_extension(roikit.openvino.library_path())
    return core


@pytest.mark.parametrize(
    "config",
    [
        {},
        ONE_THREAD,
        ONE_THREAD | {"NUM_STREAMS": "1"},
        {ov.properties.inference_num_threads: 1, "PERFORMANCE_HINT": "THROUGHPUT"},
    ],
)
def test_a_bad_batch_index_is_the_requests_error(config):
    model = model_of(*OPERATIONS[0])
    compiled = roikit.openvino.compile_model(model, F32 | config)
    with pytest.raises(RuntimeError, match=r"RoiAlign \(openvino\)"):
        compiled([*APART[:2], APART[2] + 5])
    assert_same(model, compiled, APART)


def test_a_bad_batch_index_raises_on_a_machine_with_one_core(tmp_path):
    ov.save_model(model_of(*OPERATIONS[0]), tmp_path / "a.xml")
    np.savez(tmp_path / "bad.npz", *APART[:2], APART[2] + 5)
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import numpy, roikit.openvino
roikit.openvino.compile_model("a.xml")(list(numpy.load("bad.npz").values()))
"""
    env = os.environ | {"PYTHONPATH": os.path.dirname(roikit.__path__[0])}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert run.returncode == 1 and "RoiAlign (openvino)" in run.stderr


@pytest.mark.parametrize("free_axis", [False, True])
def test_a_refusal_leaves_no_answer_for_a_host_that_drops_errors(free_axis, tmp_path):
    model = model_of(*OPERATIONS[0], free_axis)
    ov.save_model(model, tmp_path / "a.xml")
    compiled = core_with_extension().compile_model(tmp_path / "a.xml", "CPU", F32 | ONE_THREAD)
    request, before = compiled.create_infer_request(), roikit.openvino.calls()
    assert np.isfinite(request.infer(APART)[0]).all()
    with contextlib.suppress(RuntimeError):
        request.infer([*APART[:2], APART[2] + 5])
    assert np.isnan(request.get_output_tensor(0).data).all()
    assert roikit.openvino.calls() == before + 1


def test_constants_at_any_byte_of_the_weights(tmp_path):
    x = ops.parameter(X.shape, np.float32)
    node = NodeFactory("opset9").create(
        "ROIAlign",
        [x, ops.constant(APART[1]), ops.constant(APART[2].astype("i4"))],
        OPERATIONS[1][2],
    )
    model = ov.Model(node.outputs(), [x])
    ov.save_model(model, tmp_path / "a.xml", compress_to_fp16=False)
    # As if three f16 constants came first. Newer releases would pad them, but read such a file.
    moved = re.sub(
        r'offset="(\d+)"', lambda m: f'offset="{int(m[1]) + 6}"', (tmp_path / "a.xml").read_text()
    )
    (tmp_path / "b.xml").write_text(moved)
    (tmp_path / "b.bin").write_bytes(bytes(6) + (tmp_path / "a.bin").read_bytes())
    model, core = ov.Core().read_model(tmp_path / "b.xml"), core_with_extension()
    for config in (F32, F32 | ONE_THREAD):
        assert_same(model, roikit.openvino.compile_model(tmp_path / "b.xml", config), [X])
        compiled, exported = core.compile_model(tmp_path / "b.xml", "CPU", config), io.BytesIO()
        assert_same(model, compiled, [X])
        compiled.export_model(exported)
        assert_same(model, core.import_model(exported, "CPU", config), [X])


@pytest.mark.parametrize("more", [{}, ONE_THREAD])
@pytest.mark.parametrize("operation", [OPERATIONS[1], OPERATIONS[10]], ids=lambda o: o[0])
def test_a_second_compile_is_loaded_from_the_cache(operation, more, tmp_path):
    model, config = model_of(*operation), F32 | more | {"CACHE_DIR": str(tmp_path)}
    for cached in (False, True):
        compiled = roikit.openvino.compile_model(model, config)
        assert compiled.get_property("LOADED_FROM_CACHE") == cached
        assert_same(model, compiled, operation[3])
    assert len(list(tmp_path.glob("*.blob"))) == 1


def test_the_cache_of_a_given_core_is_used(tmp_path):
    model = model_of(*OPERATIONS[0])
    for cached in (False, True):
        core = ov.Core()
        core.set_property({"CACHE_DIR": str(tmp_path)})
        compiled = roikit.openvino.compile_model(model, F32, core=core)
        assert compiled.get_property("LOADED_FROM_CACHE") == cached
        assert_same(model, compiled, APART)
    assert len(list(tmp_path.glob("*.blob"))) == 1


@pytest.mark.parametrize("reshaped", [False, True])
@pytest.mark.parametrize("sigma", [0, 0.5])
def test_a_sigma_is_seen_through_f16_weights(sigma, reshaped, tmp_path):
    given = [ops.parameter(a.shape, a.dtype) for a in BOXES]
    settings = [ops.constant(a) for a in (*LIMITS, np.float32([sigma]))]
    if reshaped:
        settings[3] = ops.squeeze(settings[3], [0])
    node = NodeFactory("opset9").create("NonMaxSuppression", given + settings, {})
    ov.save_model(ov.Model(node.outputs(), given), tmp_path / "a.xml", compress_to_fp16=True)
    model = ov.Core().read_model(tmp_path / "a.xml")
    for source in (model, tmp_path / "a.xml"):
        compiled = roikit.openvino.compile_model(source, F32)
        assert ("soft_nms_sigma is 0.5" in str(compiled.roikit_report)) == bool(sigma)
        assert_same(model, compiled, BOXES, served=not sigma)


YOLO = {"coords": 4, "classes": 4, "num": 2, "do_softmax": False, "mask": [0, 1], "axis": 1}
GRID = {"flatten": True, "h": 0, "w": 0, "stride_x": 4.0, "stride_y": 4.0}


@pytest.mark.parametrize(
    "operation",
    [
        ("NonMaxSuppression", 4, {}, BOXES + [a[0] for a in LIMITS]),
        ("MatrixNms", 8, {}, BOXES),
        ("MulticlassNms", 9, {}, BOXES),
        ("RegionYolo", 1, YOLO | {"end_axis": 3}, [X]),
        ("ExperimentalDetectronTopKROIs", 6, {"max_rois": 3}, [corners(9), scores(9)]),
        ("ExperimentalDetectronPriorGridGenerator", 6, GRID, [corners(3), X[:1], X[:1]]),
    ],
    ids=lambda o: o[0],
)
def test_the_report_lists_head_operations_that_are_not_replaced(operation):
    report = roikit.openvino.convert(model_of(*operation))[1]
    [(kind, _, why)] = report.left
    assert (kind, report.replaced) == (operation[0], [])
    assert why == f"the drop-in does not replace this operator (opset{operation[1]})"
