"""Turns one run of a model into a graph file for `roikit bench`."""

from __future__ import annotations

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ._model_calls import Call, calls_of
from ._samples import SampleRequest


def _graph_of(calls: list[Call], folder: Path) -> dict[str, Any]:
    """Calls that were given equal values share an input, and so its reorder."""
    inputs: dict[tuple[Any, ...], dict[str, str]] = {}
    nodes: dict[str, dict[str, Any]] = {}

    def source_of(values: Any) -> str:
        key = (values.shape, values.dtype, hashlib.sha256(values.tobytes()).digest())
        if key not in inputs:
            file = f"{len(inputs)}.npy"
            np.save(folder / file, values)
            shape = "x".join(map(str, values.shape))
            inputs[key] = {"name": f"input {len(inputs)}: {shape}", "file": file}
        return inputs[key]["name"]

    for place, call in enumerate(calls):
        shapes = " ".join("x".join(map(str, x.shape)) for x in call.inputs[:2])
        name = f"{call.node} on {shapes}"
        if name in nodes:
            name += f", call {place}"
        nodes[name] = {
            "name": name,
            "op": call.op,
            "dialect": call.dialect,
            "attributes": call.attributes,
            "inputs": [source_of(values) for values in call.inputs],
        }
    return {
        "version": 2,
        "inputs": list(inputs.values()),
        "nodes": list(nodes.values()),
        "outputs": [{"name": name} for name in nodes],
    }


def write_graph(model: Path, folder: Path, request: SampleRequest) -> Path:
    """Its nodes are the calls that the engine makes of roikit, with their real inputs."""
    calls, report = calls_of(model, request.values_for)
    for op, name, why in report.left:
        print(f"roikit: {op} {name} is left out: {why}", file=sys.stderr)
    if not calls:
        what = "never reached a node" if report.replaced else "has no node"
        raise ValueError(f"{model} {what} that roikit can run")
    path = folder / f"{model.stem}.json"
    path.write_text(json.dumps(_graph_of(calls, folder)))
    return path
