"""Drawn models and inputs give ONNX Runtime's own result, or a clear error."""

import numpy as np
import onnxruntime
import roikit.onnxruntime
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper
from samples import assert_close, corners, features, scores

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=400)
SIDES = st.integers(1, 9)
REALS = st.sampled_from(["f4", "f4", "f2", "f8"])
SCALES = st.sampled_from([1.0, 0.5, 0.3, 0.0625])


@st.composite
def strided(draw, array):
    """The same values, in memory that is laid out in one of several ways."""
    ways = [
        array,
        np.array(array, order="F"),
        np.stack([array, array], axis=-1)[..., 0],
        np.flip(np.flip(array).copy()) if array.ndim else array,
    ]
    return ways[draw(st.integers(0, len(ways) - 1))]


@st.composite
def pooling(draw):
    images, count, dtype = draw(st.integers(1, 3)), draw(st.integers(0, 6)), draw(REALS)
    x = features(images, draw(st.integers(1, 20)), draw(SIDES), draw(SIDES)).astype(dtype)
    scale, seed = draw(SCALES), draw(st.integers(0, 99))
    boxes = corners(count, 10 / scale, seed).astype(dtype)
    # One in four has an index out of range.
    indices = np.arange(count) % images + draw(st.sampled_from([0, 0, 0, images]))
    if draw(st.booleans()):
        attributes = {"pooled_shape": [draw(SIDES), draw(SIDES)], "spatial_scale": scale}
        return "MaxRoiPool", attributes, [x, np.column_stack([indices, boxes]).astype(dtype)]
    optional = {
        "output_height": SIDES,
        "output_width": SIDES,
        "sampling_ratio": st.integers(0, 3),
        "mode": st.sampled_from(["avg", "max"]),
        "coordinate_transformation_mode": st.sampled_from(["half_pixel", "output_half_pixel"]),
    }
    attributes = draw(st.fixed_dictionaries({"spatial_scale": st.just(scale)}, optional=optional))
    return "RoiAlign", attributes, [x, boxes, indices]


@st.composite
def suppression(draw):
    images, classes, count = (draw(st.integers(*span)) for span in ((1, 3), (1, 3), (0, 40)))
    boxes = corners(images * count, seed=draw(st.integers(0, 99))).reshape(images, count, 4)
    shape = draw(st.sampled_from([(), (1,)]))
    limits = [
        np.full(shape, draw(st.sampled_from([5, 2**62, 1, 0, -1])), "i8"),
        np.full(shape, draw(st.sampled_from([0.3, 0.6, 0, 1, 1.5])), "f4"),
        np.full(shape, draw(st.sampled_from([0.4, 0, -1, 2])), "f4"),
    ]
    inputs = [boxes, scores(images, classes, count), *limits[: draw(st.sampled_from([3, 2, 1, 0]))]]
    return "NonMaxSuppression", {"center_point_box": draw(st.integers(0, 1))}, inputs


def model_of(op, attributes, feed, opset, free):
    ports = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(a.dtype), [None] * a.ndim if free else a.shape
        )
        for name, a in feed.items()
    ]
    node = helper.make_node(op, feed, ["y"], **attributes)
    graph = helper.make_graph([node], "drawn", ports, [helper.make_empty_tensor_value_info("y")])
    proto = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    return proto.SerializeToString()


def outcome(make_session, proto, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return make_session(proto, options).run(None, feed)[0]
    except Exception as error:
        assert "[ONNXRuntimeError]" in str(error)
        return error


@SEEDED
@given(st.one_of(pooling(), suppression()), st.sampled_from([16, 21, 11]), st.booleans(), st.data())
def test_the_result_is_the_engines(case, opset, free, data):
    op, attributes, inputs = case
    feed = {f"x{i}": data.draw(strided(array)) for i, array in enumerate(inputs)}
    proto, before = model_of(op, attributes, feed, opset, free), roikit.onnxruntime.calls()
    if op == "RoiAlign" and (inputs[2] >= len(inputs[0])).any():
        # ONNX Runtime 1.23 would read out of bounds, also in f64, which roikit leaves to it.
        if inputs[0].dtype != np.float64:
            assert isinstance(outcome(roikit.onnxruntime.InferenceSession, proto, feed), Exception)
        return
    want = outcome(onnxruntime.InferenceSession, proto, feed)
    found = outcome(roikit.onnxruntime.InferenceSession, proto, feed)
    if isinstance(want, Exception):
        assert isinstance(found, Exception), want
        return
    assert not isinstance(found, Exception), found
    assert roikit.onnxruntime.calls() - before == (inputs[0].dtype != np.float64)
    if want.dtype == np.float16:
        assert (found.dtype, found.shape) == (want.dtype, want.shape)
        assert (abs(found.astype("f4") - want) <= 2e-5 + np.spacing(abs(want))).all()
    else:
        assert_close(found, want)
