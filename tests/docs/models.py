"""The models that the examples of engines.md open."""

import onnx
import onnx.parser
import openvino


def write_models():
    """Writes `model.onnx` and `model.xml`: one RoiAlign, named `pool`."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 16]>
        head (float[1, 8, 20, 20] x, float[2, 4] rois, int64[2] images) => (float[2, 8, 1, 1] pool)
        { pool = RoiAlign(x, rois, images) }""")
    model.graph.node[0].name = "pool"
    onnx.save(model, "model.onnx")
    openvino.save_model(openvino.Core().read_model("model.onnx"), "model.xml")
