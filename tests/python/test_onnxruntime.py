"""Models in the real ONNX Runtime, with and without roikit."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import roikit.__main__
import roikit.onnxruntime
from fresh import python
from samples import assert_close, corners, features, rois, scores

ROIS = rois()
POOLING = {"x": features(), "r": ROIS[:, 1:].copy(), "i": ROIS[:, 0].astype(np.int64)}
PORTS = "(float[N,C,H,W] x, float[R,4] r, int64[R] i) => (float[R,C,?,?] y)"
ALIGN = "RoiAlign<output_height = 3, output_width = 2, spatial_scale = 0.5>(x, r, i)"


def model(text, opset=16, more=""):
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}{more}]> main {text}'
    )


def assert_same(proto, feed, replaced=1, atol=2e-5):
    want = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feed)
    session, before = roikit.onnxruntime.InferenceSession(proto), roikit.onnxruntime.calls()
    for ours, theirs in zip(session.run(None, feed), want, strict=True):
        assert_close(ours, theirs, atol)
    assert len(session.roikit_report.replaced) == roikit.onnxruntime.calls() - before == replaced
    return want[0]


def test_each_opset_keeps_its_own_half_pixel():
    answers = [
        assert_same(model(f"{PORTS} {{ y = {ALIGN} }}", opset), POOLING)
        for opset in (10, 13, 16, 21)
    ]
    assert not np.allclose(answers[1], answers[2], atol=0.1)


def test_max_mode_and_no_boxes():
    proto = model(PORTS + ' { y = RoiAlign<mode = "max", sampling_ratio = 2>(x, r, i) }')
    assert_same(proto, POOLING)
    assert_same(proto, POOLING | {"r": POOLING["r"][:0], "i": POOLING["i"][:0]})


def test_max_roi_pool():
    text = """(float[N,C,H,W] x, float[R,5] r) => (float[R,C,3,2] y)
        { y = MaxRoiPool<pooled_shape = [3, 2]>(x, r) }"""
    assert_same(model(text), {"x": features(), "r": ROIS})


def test_f16_is_served_and_f64_is_left():
    for name, dtype, replaced in (("float16", np.float16, 1), ("double", np.float64, 0)):
        feed = {k: v.astype(dtype) if v.dtype.kind == "f" else v for k, v in POOLING.items()}
        proto = model(f"{PORTS.replace('float', name)} {{ y = {ALIGN} }}")
        assert_same(proto, feed, replaced, atol=2e-3)
    assert "DOUBLE" in str(roikit.onnxruntime.convert(proto)[1])


@pytest.mark.parametrize("opset", [13, 16])
@pytest.mark.parametrize(
    ("node", "size"),
    [("MaxRoiPool<pooled_shape = [1, 1], {}>(x, rois)", 5), ("RoiAlign<{}>(x, rois, i)", 4)],
)
def test_boxes_made_in_an_f16_model_are_not_rounded(node, size, opset):
    text = f"""(float16[1,1,2,80] x, float16[1,{size}] r, float16[1,{size}] shift)
        => (float16[1,1] y) <int64[1] i = {{0}}>
        {{ rois = Add(r, shift) p = {node.format("spatial_scale = 0.0625")} y = Flatten(p) }}"""
    # 1111.7 is 1112 in f16, which is half way between two columns. The steep map shows any shift.
    columns = np.tile(np.arange(80, dtype="f2"), (1, 1, 2, 1))
    feed = {
        "x": (columns - 69) * 100,
        "r": np.float16([[0, 1100, 0, 1111, 16][-size:]]),
        "shift": np.float16([[0, 0, 0, 0.7, 0][-size:]]),
    }
    assert_same(model(text, opset), feed)


@pytest.mark.parametrize(
    ("node", "feed"),
    [(ALIGN, POOLING), ("MaxRoiPool<pooled_shape = [3, 2]>(x, r)", POOLING | {"r": ROIS})],
)
def test_opset_22_runs_whether_or_not_the_engine_has_a_kernel(node, feed):
    text = PORTS.replace("[R,4]", "[R,?]") + f" {{ y = {node} }}"
    want, before = assert_same(model(text, 21), feed), roikit.onnxruntime.calls()
    assert_close(roikit.onnxruntime.InferenceSession(model(text, 22)).run(None, feed)[0], want)
    assert roikit.onnxruntime.calls() == before + 1


def test_a_model_in_the_ort_format_is_left_to_the_engine(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "a.ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    proto = model(f"{PORTS} {{ y = {ALIGN} }}").SerializeToString()
    want = onnxruntime.InferenceSession(proto, options).run(None, POOLING)[0]
    session = roikit.onnxruntime.InferenceSession(tmp_path / "a.ort")
    assert "ORT format" in str(session.roikit_report)
    assert_close(session.run(None, POOLING)[0], want)


@pytest.mark.parametrize("centres", [0, 1])
@pytest.mark.parametrize("settings", ["", ", m", ", m, t", ", m, t, s", ', m, "", s'])
def test_suppression_with_any_of_its_optional_inputs(settings, centres):
    text = f"""(float[N,B,4] b, float[N,C,B] v) => (int64[K,3] y)
        <int64[1] m = {{9223372036854775807}}, float t = {{0.4}}, float[1] s = {{0.3}}>
        {{ y = NonMaxSuppression<center_point_box = {centres}>(b, v{settings}) }}"""
    rows = assert_same(model(text), {"b": corners(160).reshape(2, 80, 4), "v": scores(2, 3, 80)})
    assert bool(len(rows)) == bool(settings)


def test_subgraphs_and_functions_are_converted():
    branches = f"""{PORTS.replace("(float", "(bool c, float", 1)} {{ y = If(c) <
        then_branch = a() => (float[R,C,3,2] p) {{ p = {ALIGN} }},
        else_branch = b() => (float[R,C,H,W] q) {{ q = Identity(x) }}> }}"""
    assert_same(model(branches, 13), POOLING | {"c": np.array(True)})
    function = f"""{PORTS} {{ y = own.Pool(x, r, i) }}
        <domain: "own", opset_import: ["": 16]> Pool(x, r, i) => (y) {{ y = {ALIGN} }}"""
    assert_same(model(function, 16, ', "own": 1'), POOLING)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_it_runs_on_the_sessions_threads(threads):
    options, boxes = onnxruntime.SessionOptions(), rois(900, extent=60)
    options.intra_op_num_threads = threads
    feed = {
        "x": features(2, 64, 30, 30),
        "r": boxes[:, 1:].copy(),
        "i": boxes[:, 0].astype(np.int64),
    }
    before = roikit.onnxruntime.calls()
    for _ in range(2):
        session = roikit.onnxruntime.InferenceSession(model(f"{PORTS} {{ y = {ALIGN} }}"), options)
        assert np.array_equal(
            session.run(None, feed)[0],
            roikit.roi_align(feed["x"], boxes, (3, 2), 0.5, dialect="onnx"),
        )
    assert roikit.onnxruntime.calls() == before + 2


def test_a_bad_batch_index_is_the_sessions_error():
    session = roikit.onnxruntime.InferenceSession(model(f"{PORTS} {{ y = {ALIGN} }}"))
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*RoiAlign \(onnx\)"):
        session.run(None, POOLING | {"i": POOLING["i"] + 5})


def test_the_command_writes_a_model_with_its_outside_data(tmp_path, monkeypatch, capsys):
    proto = model(PORTS.replace("float[N,C,H,W] x, ", "") + f" {{ y = {ALIGN} }}", 10)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(POOLING["x"], "x"))
    (tmp_path / "from").mkdir()
    source, target = tmp_path / "from" / "a.onnx", tmp_path / "b.onnx"
    onnx.save(proto, source, save_as_external_data=True)
    monkeypatch.setattr(sys, "argv", ["roikit", "convert", str(source), str(target)])
    assert roikit.__main__.main() == 0
    assert "replaced RoiAlign y\n1 replaced, 0 left" in capsys.readouterr().out

    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(roikit.onnxruntime.library_path())
    feed = {"r": POOLING["r"], "i": POOLING["i"]}
    want = onnxruntime.InferenceSession(source).run(None, feed)[0]
    before = roikit.onnxruntime.calls()
    assert_close(onnxruntime.InferenceSession(target, options).run(None, feed)[0], want)
    assert_close(roikit.onnxruntime.InferenceSession(source).run(None, feed)[0], want)
    assert roikit.onnxruntime.calls() == before + 2

    source.write_text("not a model")
    target.unlink()
    assert roikit.__main__.main() == 2
    assert "not an ONNX model" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["from"]


def test_an_engine_that_would_round_otherwise_is_refused():
    code = """
import onnxruntime, pytest, roikit.onnxruntime
onnxruntime.__version__ = "1.22.1"
for start in (roikit.onnxruntime.enable, lambda: roikit.onnxruntime.InferenceSession("a.onnx")):
    print(pytest.raises(ImportError, start).value)
"""
    assert python(code) == "ONNX Runtime is 1.22.1; roikit needs 1.23 or later\n" * 2
