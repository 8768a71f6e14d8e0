"""Runs a model's RoI pooling, prior box and NMS operations with roikit, inside OpenVINO.

>>> compiled = roikit.openvino.compile_model("model.xml")
"""

from __future__ import annotations

import functools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import openvino as ov
from openvino.utils.node_factory import NodeFactory

from . import _core, _native
from ._report import Report

__all__ = ["Report", "calls", "compile_model", "convert", "library_path"]


@functools.cache
def library_path() -> str:
    """The extension for the OpenVINO that is installed.

    An extension fits one release. For any other than the one that this package was built with, it
    is compiled now, with `$CXX` or `c++`, and kept in the user's cache folder.
    """
    name = f"libroikit_openvino_{ov.get_version().partition('-')[0]}.so"
    if (_native.FOLDER / "lib" / name).exists():
        return str(_native.FOLDER / "lib" / name)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "roikit" / _core.version / name
    if not path.exists():
        _build(path)
    return str(path)


def _build(path: Path) -> None:
    theirs, ours = Path(ov.__file__).parent, _native.FOLDER / "include"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        command = [
            *os.environ.get("CXX", "c++").split(),
            *("-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete"),
            *(f"-I{ours}", f"-I{theirs / 'include'}", "-o", f"{folder}/built.so"),
            *sorted((ours / "plugins" / "openvino").glob("*.cpp")),
            *(_native.FOLDER / "lib").glob("libroikit.so.*"),
            *sorted((theirs / "libs").glob("libopenvino.so*"))[:1],
        ]
        try:
            subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise RuntimeError(
                f"roikit has no extension for OpenVINO {ov.get_version()}, and could not compile"
                f" one with a C++20 compiler: {getattr(error, 'stderr', error)}"
            ) from None
        os.replace(f"{folder}/built.so", path)


def calls() -> int:
    """How many calls roikit has served for OpenVINO in this process."""
    return _native.count_of(library_path(), "roikit_openvino_calls")


@functools.cache
def _factory() -> Any:
    factory = NodeFactory()
    factory.add_extension(library_path())
    return factory


def _bodies(node: Any) -> list[Any]:
    if node.get_type_name() == "If":
        return [node.get_then_body(), node.get_else_body()]
    return [node.get_function()] if node.get_type_name() in ("Loop", "TensorIterator") else []


def _convert(model: Any, report: Report) -> None:
    for node in model.get_ordered_ops():
        for body in _bodies(node):
            _convert(body, report)
        kind, name = node.get_type_name(), node.get_friendly_name()
        if not any(
            word in kind
            for word in ("ROI", "PriorBox", "Suppression", "NMS", "Detection", "Proposals")
        ):
            continue
        try:
            twin = _factory().create("RoikitTwinOf", [node.output(0)])
        except RuntimeError as error:
            report.left.append((kind, name, str(error)))
            continue
        if twin.get_type_name() != kind:
            twin.set_friendly_name(name)
            for old, new in zip(node.outputs(), twin.outputs(), strict=True):
                new.get_tensor().set_names(old.get_names())
                for reader in old.get_target_inputs():
                    reader.replace_source_output(new)
            report.replaced.append((kind, name))


def convert(model: Any) -> tuple[Any, Report]:
    """Returns a copy of the model whose operations, in subgraphs too, are roikit's, and a report.

    `model` is an `openvino.Model`, or a file that OpenVINO reads. The copy is for the CPU plugin.
    To read it back after saving it, add `library_path()` to the core as an extension.
    """
    converted = model.clone() if isinstance(model, ov.Model) else ov.Core().read_model(model)
    report = Report([], [])
    _convert(converted, report)
    converted.validate_nodes_and_infer_types()
    return converted, report


def compile_model(model: Any, config: dict[str, Any] | None = None, *, core: Any = None) -> Any:
    """Converts the model and compiles it for the CPU. Its `roikit_report` has the report."""
    converted, report = convert(model)
    compiled = (core or ov.Core()).compile_model(converted, "CPU", config or {})
    compiled.roikit_report = report
    return compiled
