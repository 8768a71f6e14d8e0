"""Prepares a case in the engine that its dialect names. Engines are imported when first used."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .case import Array, Case, Runner

SIGMOID = "Sigmoid"
"""Not one of roikit's operators, but the yardstick for YoloBoxHead, which no CPU engine has."""


def _onnx_model(op: str, attributes: dict[str, Any], feed: dict[str, Array], rank: int) -> bytes:
    from onnx import TensorProto, helper

    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feed.items()
    ]
    node = helper.make_node(op, list(feed), ["y"], **attributes)
    kind = TensorProto.INT64 if op == "NonMaxSuppression" else TensorProto.FLOAT
    output = helper.make_tensor_value_info("y", kind, [None] * rank)
    graph = helper.make_graph([node], op, inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)
    return bytes(model.SerializeToString())


def onnx(case: Case, threads: int, make_session: Callable[..., Any] | None = None) -> Runner:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    feed = {f"input{i}": array for i, array in enumerate(case.inputs)}
    op = {"RoiPool": "MaxRoiPool", "Nms": "NonMaxSuppression"}.get(case.op, case.op)
    attributes = {k: float(v) if k == "spatial_scale" else v for k, v in case.attributes.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = (make_session or onnxruntime.InferenceSession)(
        _onnx_model(op, attributes, feed, 2 if case.op == "Nms" else 4),
        options,
        providers=["CPUExecutionProvider"],
    )
    return lambda: list(session.run(None, feed))


def _openvino_node(case: Case, inputs: list[Any]) -> Any:
    from openvino.utils.node_factory import NodeFactory

    attributes = dict(case.attributes)
    if case.op == "RoiPool":
        attributes["output_roi"] = [attributes.pop("pooled_h"), attributes.pop("pooled_w")]
    if case.op == "Nms":
        encoding = "center" if attributes.get("center_point_box") else "corner"
        attributes = {"box_encoding": encoding, "sort_result_descending": False}
    names = {
        "RoiAlign": "ROIAlign",
        "RoiPool": "ROIPooling",
        "PsRoiPool": "PSROIPooling",
        "DeformablePsRoiPool": "DeformablePSROIPooling",
        "RoiAlignRotated": "ROIAlignRotated",
        "MultiLevelRoiAlign": "ExperimentalDetectronROIFeatureExtractor",
        "Nms": "NonMaxSuppression",
        "NmsRotated": "NMSRotated",
    }
    return NodeFactory("opset15").create(names.get(case.op, case.op), inputs, attributes)


def openvino(case: Case, threads: int, compile_model: Callable[..., Any] | None = None) -> Runner:
    import openvino as ov
    import openvino.opset15 as ops

    # Every input is a parameter, so that nothing is folded into a constant.
    inputs = [ops.parameter(list(array.shape), array.dtype) for array in case.inputs]
    sources = inputs
    if not case.attributes.get("min_max_aspect_ratios_order", True):
        # The CPU plugin has no kernel for this order, and can only fold it.
        sources = [ops.constant(array) for array in case.inputs]
    model = ov.Model(_openvino_node(case, sources).outputs(), inputs)
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = (
        compile_model(model, settings)
        if compile_model
        else ov.Core().compile_model(model, "CPU", settings)
    )
    request = compiled.create_infer_request()
    wanted = 1 if case.op == "Nms" else None

    def run() -> list[Array]:
        outputs = request.infer(case.inputs, share_inputs=True, share_outputs=True)
        return list(outputs.values())[:wanted]

    return run


def torch_call(case: Case) -> Callable[..., Any]:
    """The case's operator, as a function of its inputs."""
    import torch
    from torchvision import ops

    from . import eager, yolo

    function = {
        "RoiAlign": ops.roi_align,
        "RoiPool": ops.roi_pool,
        "PsRoiAlign": ops.ps_roi_align,
        "PsRoiPool": ops.ps_roi_pool,
        "MultiLevelRoiAlign": eager.multi_level,
        "Nms": eager.nms if case.dialect == "torchvision" else eager.nms_by_class,
        "YoloBox": eager.yolo_box,
        "SelectDetections": yolo.select_detections
        if len(case.inputs) == 1
        else eager.efficient_nms,
        SIGMOID: torch.sigmoid,
    }[case.op]
    return lambda *inputs: function(*inputs, **case.attributes)


def torchvision(case: Case, threads: int) -> Runner:
    import torch

    torch.set_num_threads(threads)
    call, inputs = torch_call(case), [torch.from_numpy(array) for array in case.inputs]

    def run() -> list[Array]:
        outputs = call(*inputs)
        return [y.numpy() for y in (outputs if isinstance(outputs, list | tuple) else [outputs])]

    return run


def ultralytics(case: Case, threads: int) -> Runner:
    """In f64: it parts the classes by adding 7680 for each, which in f32 moves the boxes."""
    inputs = [array.astype(np.float64) for array in case.inputs]
    return torchvision(Case(case.op, case.dialect, case.attributes, inputs), threads)


def paddle(case: Case, _threads: int) -> Runner:
    with _quiet():
        import paddle

    inputs = [paddle.to_tensor(array) for array in case.inputs]
    return lambda: [y.numpy() for y in paddle.vision.ops.yolo_box(*inputs, **case.attributes)]


def opencv(case: Case, threads: int) -> Runner:
    import cv2

    cv2.setNumThreads(threads)
    # Its ONNX reader hands a layer all attributes as they are; its Caffe reader adds some.
    feed = {f"input{i}": np.zeros((1, 1, *size), np.float32) for i, size in enumerate(case.inputs)}
    model = _onnx_model(case.op, case.attributes, feed, 3)
    net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
    for name, array in feed.items():
        net.setInput(array, name)
    return lambda: [net.forward()]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Keeps a native library's greeting off standard output, which may be carrying JSON."""
    import ctypes

    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def mnn(case: Case, threads: int) -> Runner:
    with _quiet():
        from MNN import expr

        expr.set_thread_number(threads)
    x, rois = (expr.const(a, list(a.shape), expr.NCHW, expr.float) for a in case.inputs)
    size = case.attributes["pooledHeight"], case.attributes["pooledWidth"]

    def run() -> list[Array]:
        packed = expr.convert(x, expr.NC4HW4)
        y = expr.roi_pooling(packed, rois, *size, case.attributes["spatialScale"])
        planar = expr.convert(y, expr.NCHW)
        return [np.array(planar.read())]

    return run


ENGINES: dict[str, Callable[[Case, int], Runner]] = {
    "onnx": onnx,
    "openvino": openvino,
    "torchvision": torchvision,
    "opencv": opencv,
    "mnn": mnn,
    "paddle": paddle,
    "ultralytics": ultralytics,
    # It has no CPU build, so plain torchvision code stands in.
    "tensorrt": torchvision,
}
PACKAGES = {"onnx": "onnxruntime", "openvino": "openvino", "torchvision": "torchvision"}
"""The engines that are timed, and the packages that they come in."""
