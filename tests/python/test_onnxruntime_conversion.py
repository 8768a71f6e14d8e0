"""A conversion changes only the nodes that it replaces, and takes what ONNX Runtime takes."""

import numpy as np
import onnx
import onnxruntime
import pytest
import roikit.onnxruntime
from samples import assert_close, features
from test_onnxruntime import ALIGN, POOLING, PORTS, assert_same, model

OWN = ', "own": 1'


def function(text, imports='"": 16'):
    return f'<domain: "own", opset_import: [{imports}]> {text}'


def with_functions(body, *functions, opset=16, ports=PORTS):
    proto = model(f"{ports} {{ {body} }} {' '.join(functions)}", opset, OWN)
    proto.ir_version = 9
    return proto


def assert_only_domains_changed(proto):
    converted = roikit.onnxruntime.convert(proto)[0]
    wholes = zip(
        (converted.graph, *converted.functions), (proto.graph, *proto.functions), strict=True
    )
    for new, old in wholes:
        for node, original in zip(new.node, old.node, strict=True):
            if node.domain == "roikit":
                node.CopyFrom(original)
    for holder in (converted, *converted.functions):
        if holder.opset_import[-1].domain == "roikit":
            holder.opset_import.pop()
    assert converted == proto


@pytest.mark.parametrize("given", ["", "<h = 2>", '<rule = "half_pixel", slope = 0.25>'])
def test_a_functions_defaults_hold_in_every_node(given):
    pool = function("""Pool<h: int = 3, slope: float = 0.5, rule: string = "output_half_pixel">
        (x, r, i) => (y) {
        p = RoiAlign<output_height: int = @h,
                     coordinate_transformation_mode: string = @rule>(x, r, i)
        y = LeakyRelu<alpha: float = @slope>(p) }""")
    proto = with_functions(f"y = own.Pool{given}(x, r, i)", pool)
    assert_same(proto, POOLING)
    assert_only_domains_changed(proto)


@pytest.mark.parametrize("given", ["", "<k = 2>"])
def test_attributes_pass_through_nested_functions(given):
    outer = function("Outer<k>(x, r, i) => (y) { y = own.Pool<h: int = @k>(x, r, i) }", '"own": 1')
    inner = function(
        "Pool<h: int = 3>(x, r, i) => (y) { y = RoiAlign<output_height: int = @h>(x, r, i) }"
    )
    assert_same(with_functions(f"y = own.Outer{given}(x, r, i)", outer, inner), POOLING)


@pytest.mark.parametrize(("outer", "inner"), [(16, 10), (13, 16), (17, 16), (13, 10)])
def test_a_function_with_another_opset(outer, inner):
    pool = function(f"Pool(x, r, i) => (y) {{ y = {ALIGN} }}", f'"": {inner}')
    assert_same(with_functions("y = own.Pool(x, r, i)", pool, opset=outer), POOLING)


def test_a_function_with_imports_of_its_own():
    pool = function(
        f"Pool(x, r, i) => (y) {{ g = com.microsoft.Gelu(x) y = {ALIGN.replace('(x', '(g')} }}",
        '"": 16, "com.microsoft": 1',
    )
    proto = with_functions("y = own.Pool(x, r, i)", pool)
    assert_same(proto, POOLING)
    assert_only_domains_changed(proto)


def test_a_function_is_left_if_one_call_is_in_f64():
    body = """a = own.Pool(x, r, i) xd = Cast<to = 11>(x) rd = Cast<to = 11>(r)
        d = own.Pool(xd, rd, i) b = Cast<to = 1>(d) y = Add(a, b)"""
    proto = with_functions(body, function(f"Pool(x, r, i) => (y) {{ y = {ALIGN} }}"))
    assert_same(proto, POOLING, replaced=0)
    assert roikit.onnxruntime.convert(proto)[1].left == [("RoiAlign", "y", "its type is DOUBLE")]


def test_the_last_import_of_the_default_domain_counts():
    assert_same(model(f"{PORTS} {{ y = {ALIGN} }}", 16, ', "ai.onnx": 13'), POOLING)


def test_an_initializer_that_the_caller_overrides():
    text = """(float[F] flat, float[R,4] r, int64[R] i, int64[4] to)
        => (float[R,?,?,?] y, int64[4] s)
        <int64[4] to = {2, 18, 20, 24}> { x = Reshape(flat, to) s = Shape(x) y = ALIGN }"""
    proto = model(text.replace("ALIGN", ALIGN))
    feed = {"flat": features().ravel(), "r": POOLING["r"], "i": POOLING["i"]}
    assert_same(proto, feed)
    assert_same(proto, feed | {"to": np.array([2, 9, 40, 24])})
    assert_only_domains_changed(proto)


def test_a_node_that_onnx_cannot_infer():
    proto = model(f"{PORTS} {{ g = com.microsoft.Gelu(x) y = {ALIGN.replace('(x', '(g')} }}")
    assert_same(proto, POOLING)


@pytest.mark.parametrize(
    ("attribute", "opset"),
    [('coordinate_transformation_mode = "half_pixel"', 13), ("spatial_scale = 2", 16)],
)
def test_a_node_that_the_engine_refuses_is_left_for_it_to_refuse(attribute, opset):
    proto = model(f"{PORTS} {{ y = RoiAlign<{attribute}>(x, r, i) }}", opset)
    assert attribute.split()[0] in roikit.onnxruntime.convert(proto)[1].left[0][2]
    with pytest.raises(Exception, match="INVALID_GRAPH"):
        roikit.onnxruntime.InferenceSession(proto)


def test_the_report_lists_head_operators_that_are_not_replaced():
    heads = ["com.microsoft.CropAndResize", "trt.EfficientNMS_TRT", "mmcv.RoiAlign"]
    body = " ".join(f"y{k} = {op}(x)" for k, op in enumerate([*heads, "Relu", "own.Centroid"]))
    report = roikit.onnxruntime.convert(model(f"(float[1] x) => (float[1] y0) {{ {body} }}"))[1]
    assert [op for op, _, _ in report.left] == [op.rpartition(".")[2] for op in heads]
    assert str(report).endswith("0 replaced, 3 left")


FEED = {"r": POOLING["r"], "i": POOLING["i"]}


def save_with_weights(path, location, file=None):
    """A model whose map lies in another file, after some other bytes."""
    proto, x = model(PORTS.replace("float[N,C,H,W] x, ", "") + f" {{ y = {ALIGN} }}"), POOLING["x"]
    tensor = proto.graph.initializer.add(name="x", dims=x.shape, data_type=1, data_location=1)
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value="64")
    file = file or path.parent / location
    for folder in (path.parent, file.parent):
        folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(proto.SerializeToString())
    file.write_bytes(bytes(64) + x.tobytes())


@pytest.mark.parametrize("layout", ["subfolder", "cache", "linked model", "hard link"])
def test_weights_are_found_where_the_engine_finds_them(layout, tmp_path):
    path, blobs = tmp_path / "snapshot" / "a.onnx", tmp_path / "blobs"
    path.parent.mkdir()
    if layout == "subfolder":
        save_with_weights(path, "weights/w")
    elif layout == "hard link":
        save_with_weights(path, "w", blobs / "2")
        (path.parent / "w").hardlink_to(blobs / "2")
    else:
        save_with_weights(blobs / "1", "w", blobs / "2" if layout == "cache" else path.parent / "w")
        path.symlink_to("../blobs/1")
        if layout == "cache":
            (path.parent / "w").symlink_to("../blobs/2")
    want, before = onnxruntime.InferenceSession(path).run(None, FEED)[0], roikit.onnxruntime.calls()
    for source in (path, roikit.onnxruntime.convert(path)[0]):
        assert_close(roikit.onnxruntime.InferenceSession(source).run(None, FEED)[0], want)
    assert roikit.onnxruntime.calls() == before + 2


@pytest.mark.parametrize("way", ["parent", "absolute", "link"])
def test_weights_outside_the_models_folder_are_refused(way, tmp_path):
    path, outside = tmp_path / "model" / "a.onnx", tmp_path / "w"
    save_with_weights(path, {"parent": "../w", "absolute": str(outside), "link": "w"}[way], outside)
    (path.parent / "w").symlink_to(outside)
    for take in (roikit.onnxruntime.convert, roikit.onnxruntime.InferenceSession):
        with pytest.raises(ValueError, match=r"weights of 'x'.*under the model's folder"):
            take(path)


def test_weights_of_a_constant_node_are_read(tmp_path):
    proto = model(PORTS.replace("float[N,C,H,W] x, ", "") + f" {{ y = {ALIGN} }}")
    value = onnx.numpy_helper.from_array(POOLING["x"], "x")
    proto.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["x"], value=value))
    want = assert_same(proto, FEED)
    onnx.save(proto, tmp_path / "a.onnx", save_as_external_data=True, convert_attribute=True)
    converted, before = (
        roikit.onnxruntime.convert(tmp_path / "a.onnx")[0],
        roikit.onnxruntime.calls(),
    )
    assert_close(roikit.onnxruntime.InferenceSession(converted).run(None, FEED)[0], want)
    assert roikit.onnxruntime.calls() == before + 1
