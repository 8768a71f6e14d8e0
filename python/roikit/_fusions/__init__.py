"""Finds whole stages in an exported model, and puts one of roikit's nodes in the place of each.

`outline` simplifies the graph, a module for each kind of stage matches it, `trial` checks the
replacement, and `rewriting` changes the model.
"""

from __future__ import annotations

from typing import Any

from .. import _onnx

_OLDEST_OPSET = 11
"""The first that torchvision's detectors export to, and in which Slice and Pad take inputs."""
_SIGNS = (
    {"RoiAlign", "ScatterElements"},
    {"RoiAlign", "ScatterND"},
    {"NonMaxSuppression", "Softmax"},
    {"Loop", "Resize"},
    {"Log", "Cos"},
    {"GridSample", "ReduceSum"},
)
"""A model that lacks a part of each has no stage, and is spared the import of the matcher."""


def fuse(
    model: Any, weights_folder: str | None = None
) -> tuple[list[Any], list[tuple[str, str, str]]]:
    """Changes an `onnx.ModelProto`. Returns the replacements, and the near matches as in a Report.

    `weights_folder` holds those of its weights that lie in other files.
    """
    kinds = {node.op_type for graph in _onnx.graphs(model.graph) for node in graph.node}
    if _onnx.opset_of(model) < _OLDEST_OPSET or not any(sign <= kinds for sign in _SIGNS):
        return [], []
    try:
        from . import rewriting
    except ImportError as error:
        return [], [("all", "stages", f"to fuse them, install onnxscript and onnxruntime: {error}")]
    return rewriting.fuse(model, weights_folder)
