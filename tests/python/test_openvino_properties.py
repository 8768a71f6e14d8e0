"""Drawn models and inputs give OpenVINO's own result, or a clear error."""

import numpy as np
import openvino as ov
import openvino.opset15 as ops
import roikit.openvino
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from openvino.utils.node_factory import NodeFactory
from samples import assert_close, corners, features, scores
from test_onnxruntime_properties import REALS, SCALES, SEEDED, strided
from test_openvino import F32, OPERATIONS

SIDES, BINS = st.integers(2, 9), st.integers(1, 4)
INTEGERS = st.sampled_from(["i4", "i8"])
PLAIN, EXTENDED = ov.Core(), ov.Core()


@st.composite
def pooling(draw):
    images, count, dtype = draw(st.integers(1, 3)), draw(st.integers(1, 6)), draw(REALS)
    channels, group, scale = draw(st.integers(1, 20)), draw(BINS), draw(SCALES)
    name = draw(st.sampled_from(["ROIAlign", "ROIPooling", "PSROIPooling"]))
    depth = channels * group**2 if name == "PSROIPooling" else channels
    x = features(images, depth, draw(SIDES), draw(SIDES)).astype(dtype)
    boxes = corners(count, 10 / scale, draw(st.integers(0, 99))).astype(dtype)
    indices = (np.arange(count) % images).astype(draw(INTEGERS))
    joined = [x, np.column_stack([indices, boxes]).astype(dtype)]
    attributes = {"spatial_scale": scale}
    if name == "ROIPooling":
        return name, 2, attributes | {"output_roi": [group, draw(BINS)], "method": "max"}, joined
    if name == "PSROIPooling":
        attributes |= {"output_dim": channels, "group_size": group, "mode": "average"}
        return name, 1, attributes | {"spatial_bins_x": 1, "spatial_bins_y": 1}, joined
    attributes |= {
        "pooled_h": group,
        "pooled_w": draw(BINS),
        "sampling_ratio": draw(st.integers(0, 3)),
        "mode": draw(st.sampled_from(["avg", "max"])),
        "aligned_mode": draw(st.sampled_from(["asymmetric", "half_pixel", "half_pixel_for_nn"])),
    }
    return name, draw(st.sampled_from([3, 9])), attributes, [x, boxes, indices]


@st.composite
def suppression(draw):
    images, classes, count = (draw(st.integers(*span)) for span in ((1, 3), (1, 3), (1, 40)))
    boxes = corners(images * count, seed=draw(st.integers(0, 99))).reshape(images, count, 4)
    dtype = draw(REALS)
    # Distinct in f16 too, since the engine's order among equal scores is not fixed.
    ranks = scores(images * classes * count).argsort().reshape(images, classes, count)
    # The limit is positive, or else the engine leaves its outputs unwritten.
    limits = [
        np.array([draw(st.sampled_from([5, 1000, 1]))], draw(INTEGERS)),
        np.array([draw(st.sampled_from([0.3, 0.6, 0, 1, 1.5]))], dtype),
        np.array([draw(st.sampled_from([0.4, 0, -1, 2]))], dtype),
    ]
    attributes = {
        "box_encoding": draw(st.sampled_from(["corner", "center"])),
        "sort_result_descending": draw(st.booleans()),
        "output_type": draw(st.sampled_from(["i64", "i32"])),
    }
    inputs = [boxes.astype(dtype), (ranks / ranks.size).astype(dtype)]
    inputs += limits[: draw(st.sampled_from([3, 2, 1]))]
    return "NonMaxSuppression", draw(st.sampled_from([5, 9])), attributes, inputs


@st.composite
def any_operation_in_other_types(draw):
    name, opset, attributes, inputs = draw(st.sampled_from(OPERATIONS))
    types = {"f": draw(REALS), "i": draw(INTEGERS)}
    return name, opset, attributes, [a.astype(types[a.dtype.kind]) for a in inputs]


@settings(SEEDED, max_examples=100)
@given(st.one_of(pooling(), suppression(), any_operation_in_other_types()), st.data())
def test_the_result_is_the_engines(case, data):
    name, opset, attributes, inputs = case
    # The first input is given at run time, so that the node is not folded away.
    constant = [False, *(data.draw(st.booleans()) for _ in inputs[1:])]
    feed = [data.draw(strided(a)) for a, fixed in zip(inputs, constant, strict=True) if not fixed]

    def model(free):
        ports = [
            ops.constant(a)
            if fixed
            else ops.parameter([-1, *a.shape[1:]] if free and a.ndim > 1 else a.shape, a.dtype)
            for a, fixed in zip(inputs, constant, strict=True)
        ]
        node = NodeFactory(f"opset{opset}").create(name, ports, attributes)
        return ov.Model(node.outputs(), [p for p in ports if p.get_type_name() == "Parameter"])

    try:
        plain = model(free=False)
    except RuntimeError:  # OpenVINO does not define the operation in these types.
        reject()
    want = PLAIN.compile_model(plain, "CPU", F32)(feed)
    config = F32 | {"INFERENCE_NUM_THREADS": data.draw(st.integers(1, 2))}
    served = all(a.dtype != np.float64 for a in inputs)
    # The engine's own kernels do not all take free axes.
    free = served and data.draw(st.booleans())
    compiled = roikit.openvino.compile_model(model(free), config, core=EXTENDED)
    before = roikit.openvino.calls()
    found = compiled(feed)
    report = compiled.roikit_report
    assert (len(report.replaced), len(report.left)) == (served, not served), report
    assert roikit.openvino.calls() - before == served
    for ours, theirs in zip(found.to_tuple(), want.to_tuple(), strict=True):
        if theirs.dtype == np.float16:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert (abs(ours.astype("f4") - theirs) <= 2e-5 + np.spacing(abs(theirs))).all()
        else:
            assert_close(ours, theirs)
