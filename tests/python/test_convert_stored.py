"""Models that release e7cdefb converted, beside their sources in the plain engines."""

from pathlib import Path

import numpy as np
import onnxruntime
import openvino as ov
import pytest
import roikit.onnxruntime
import roikit.openvino
from samples import assert_close, corners, scores

STORED = Path(__file__).parents[1] / "stored" / "v1" / "models"


def stored_feed(kind):
    pooling = {
        "x": np.tile(np.arange(80), (1, 1, 2, 1)),
        "r": [[0, 0, 1111, 16]],
        "shift": [[0, 0, 0.7, 0]],
        "image": [[0]],
    }
    dtype = {"f32": np.float32, "f16": np.float16}[kind]
    feed = {name: np.array(value, dtype) for name, value in pooling.items()}
    return feed | {"b": corners(6)[None], "v": scores(1, 2, 6)}


@pytest.mark.parametrize("kind", ["f32", "f16"])
def test_an_onnx_model_opens(kind):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(roikit.onnxruntime.library_path())
    feed, converted = stored_feed(kind), STORED / f"{kind}.converted.onnx"
    want = onnxruntime.InferenceSession(STORED / f"{kind}.onnx").run(None, feed)
    assert want[0] == 69
    ours = roikit.onnxruntime.InferenceSession(converted)
    assert len(ours.roikit_report.replaced) == 3
    for session in (onnxruntime.InferenceSession(converted, options), ours):
        before = roikit.onnxruntime.calls()
        for found, theirs in zip(session.run(None, feed), want, strict=True):
            assert_close(found, theirs)
        assert roikit.onnxruntime.calls() == before + 3


def test_an_openvino_model_opens():
    config, feed = {"INFERENCE_PRECISION_HINT": "f32"}, stored_feed("f32")
    want = ov.Core().compile_model(STORED / "f32.onnx", "CPU", config)(feed)
    core, converted = ov.Core(), STORED / "f32.converted.xml"
    core.add_extension(roikit.openvino.library_path())
    ours = roikit.openvino.compile_model(converted, config)
    assert len(ours.roikit_report.replaced) == 3
    for compiled in (core.compile_model(converted, "CPU", config), ours):
        before = roikit.openvino.calls()
        found = compiled(feed)
        assert roikit.openvino.calls() == before + 3
        for name in ("pooled", "aligned", "kept"):
            assert_close(found[name], want[name])
