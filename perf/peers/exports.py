"""Exports the detectors to ONNX, as their libraries' docs say to."""

from __future__ import annotations

import contextlib
import warnings
from pathlib import Path
from typing import Any

import torch


def export(model: Any, inputs: tuple[Any, ...], path: Path, **options: Any) -> Path:
    """By tracing, unless `dynamo` is set: that exporter refuses torchvision's detectors."""
    newer = options.get("dynamo")
    usual = {"verbose": False} if newer else {"dynamo": False, "opset_version": 17}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, inputs, path, **usual | options)
    return path


def export_yolo(yolo: Any, path: Path, **options: Any) -> Path:
    with contextlib.chdir(path.parent), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        Path(yolo.export(format="onnx", **options)).rename(path)
    return path


class Through(torch.nn.Module):  # type: ignore[misc]
    """`function(model, *inputs)`, as the module that an exporter wants."""

    def __init__(self, model: Any, function: Any) -> None:
        super().__init__()
        self.model, self._function = model, function
        self.eval()

    def forward(self, *inputs: Any) -> Any:
        return self._function(self.model, *inputs)
