"""Runs a detector's pooling, prior boxes, suppression and stages with roikit, inside OpenVINO.

>>> compiled = roikit.openvino.compile_model("model.xml")
"""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import re
import subprocess
import tempfile
import weakref
from pathlib import Path
from typing import Any

import openvino as ov
import openvino.opset13 as ops
from openvino import frontend
from openvino.utils.node_factory import NodeFactory

from . import _core, _native
from ._report import NO_VECTOR_CODE, NOT_REPLACED, Report, is_head_operator

__all__ = ["Report", "calls", "compile_model", "convert", "library_path"]

_STAGE = "RoikitStage"
_TWIN_NAME = re.compile(r"Roikit(?P<kind>\w+)_opset\d+")
# What a front end raises for a file that it cannot read. They share only Exception as a base.
_READ_FAILURES = (
    RuntimeError,
    frontend.GeneralFailure,
    frontend.InitializationFailure,
    frontend.NotImplementedFailure,
    frontend.OpConversionFailure,
    frontend.OpValidationFailure,
)
_THREADS_OF_A_CORE = 2
_extended: weakref.WeakSet[Any] = weakref.WeakSet()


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
    # It is linked to one build of roikit, in one place.
    library = _own_library()
    build = hashlib.sha256(os.fsencode(library) + library.read_bytes()).hexdigest()[:16]
    path = cache / "roikit" / f"{_core.version}-{build}" / name
    if not path.exists():
        _build(path)
    return str(path)


def _own_library() -> Path:
    return next((_native.FOLDER / "lib").glob("libroikit.so.*"))


def _build(path: Path) -> None:
    theirs, ours = Path(ov.__file__).parent, _native.FOLDER / "include"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        command = [
            *os.environ.get("CXX", "c++").split(),
            *("-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete"),
            *(f"-I{ours}", f"-I{theirs / 'include'}", "-o", f"{folder}/built.so"),
            *sorted((ours / "plugins" / "openvino").glob("*.cpp")),
            *(_own_library(), "-Xlinker", f"-rpath={_native.FOLDER / 'lib'}"),
            "-Wl,--disable-new-dtags",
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
        if known := _TWIN_NAME.fullmatch(kind):
            report.replaced.append((known["kind"], name))
            continue
        if kind == _STAGE:
            report.replaced.append((node.get_attributes()["op"], name))
            continue
        if not is_head_operator(kind):
            continue
        try:
            twin = _factory().create("RoikitTwinOf", [node.output(0)])
        except RuntimeError as error:
            report.left.append((kind, name, str(error)))
            continue
        if twin.get_type_name() == kind:
            report.left.append((kind, name, f"{NOT_REPLACED} ({node.get_type_info().version_id})"))
            continue
        twin.set_friendly_name(name)
        for old, new in zip(node.outputs(), twin.outputs(), strict=True):
            new.get_tensor().set_names(old.get_names())
            for reader in old.get_target_inputs():
                reader.replace_source_output(new)
        report.replaced.append((kind, name))


@functools.cache
def _default_core() -> Any:
    """One, which lives as long as the process.

    Each core's CPU plugin gives its thread a signal stack, and puts the earlier one back when it
    ends. If two end in the order in which they began, that stack has been freed, and the next
    signal that Python handles ends the process.
    """
    return ov.Core()


def _with_extension(core: Any) -> Any:
    """A core needs it to read a converted model, from a file or from its cache."""
    core = core or _default_core()
    if core not in _extended:
        core.add_extension(library_path())
        _extended.add(core)
    return core


def read(model: Any, core: Any) -> Any:
    """`core.read_model`, whose every failure is a RuntimeError."""
    try:
        return core.read_model(model)
    except _READ_FAILURES as error:
        what = model if isinstance(model, str | os.PathLike) else "the model"
        raise RuntimeError(f"OpenVINO cannot read {what}: {error}") from None


def read_converted(path: Path) -> Any:
    return read(path, _with_extension(None))


def _read_with_stages(model: Any, core: Any, report: Report) -> Any:
    """An ONNX file's stages are fused before OpenVINO reads it."""
    if not (isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx"):
        return read(model, core)
    if importlib.util.find_spec("onnx") is None:
        report.left.append(("all", "stages", "to fuse any, install onnxscript and onnxruntime"))
        return read(model, core)
    from . import _fusions, _onnx, _onnx_weights

    try:
        proto = _onnx.load(model)
        outside = _onnx_weights.external(proto, Path(model))
        size = sum(file.stat().st_size for file in {file for _, file in outside})
    except (ValueError, OSError):  # what to make of such a file is for OpenVINO to say
        return read(model, core)
    if size > _onnx_weights.MOST_INLINE_BYTES:
        report.left.append(("all", "stages", "its weights are too large to pass on in memory"))
        return read(model, core)
    stages, near_matches = _fusions.fuse(proto, _onnx_weights.rebase(outside) if outside else None)
    report.left.extend(near_matches)
    if not stages:
        return read(model, core)
    shapes = {stage.name: stage.shapes for stage in stages}
    for node in proto.graph.node:
        if node.domain == "roikit" and node.name in shapes:
            own = {"op": node.op_type, "outputs": shapes[node.name]}
            node.attribute.extend(_onnx.onnx.helper.make_attribute(*pair) for pair in own.items())
            node.op_type, node.domain = _STAGE, ""
    _onnx_weights.read(outside)
    return read(proto.SerializeToString(), core)


def convert(model: Any, *, core: Any = None) -> tuple[Any, Report]:
    """Returns a copy of the model whose operations, in subgraphs too, are roikit's, and a report.

    `model` is an `openvino.Model`, or a file that `core` reads. Whole stages are found in an
    `.onnx` file alone. The copy is for the CPU plugin. To read it back after saving it, add
    `library_path()` to the core as an extension.
    """
    report = Report([], [])
    if isinstance(model, ov.Model):
        converted = model.clone()
    else:
        converted = _read_with_stages(model, _with_extension(core), report)
    _convert(converted, report)
    converted.validate_nodes_and_infer_types()
    return converted, report


def compile_stock(model: Any, config: dict[str, Any]) -> Any:
    """Without roikit, to compare with."""
    core = _stock_core()
    return core.compile_model(read(model, core), "CPU", config)


@functools.cache
def _stock_core() -> Any:
    """It lacks the extension, and lives as long as the process, as `_default_core` must."""
    return ov.Core()


def _drops_errors(compiled: Any) -> bool:
    """With one stream of one thread, the CPU plugin's `infer` returns as if no node had failed."""
    counts = (compiled.get_property(key) for key in ("NUM_STREAMS", "INFERENCE_NUM_THREADS"))
    return all(str(count) == "1" for count in counts)


def _will_drop_errors(core: Any, config: dict[str, Any]) -> bool:
    """Foretells it, so that a model need not be compiled twice."""
    key = "INFERENCE_NUM_THREADS"
    cpus = len(os.sched_getaffinity(0))
    if cpus == 1 or str(config.get(key, core.get_property("CPU", key))) == "1":
        return True
    if cpus > _THREADS_OF_A_CORE:
        return False
    # These may be two threads of one core, and the plugin may use only one. An empty model tells.
    nothing = ops.parameter([1], ov.Type.f32)
    empty = ov.Model([nothing], [nothing])
    return _drops_errors(core.compile_model(empty, "CPU", config | {"CACHE_DIR": ""}))


def _compile_keeping_errors(core: Any, model: Any, config: dict[str, Any]) -> Any:
    """Without streams the plugin also uses one thread, the caller's, and passes errors on."""
    if not _will_drop_errors(core, config):
        compiled = core.compile_model(model, "CPU", config)
        if not _drops_errors(compiled):
            return compiled
    return core.compile_model(model, "CPU", config | {"NUM_STREAMS": "0"})


def compile_model(model: Any, config: dict[str, Any] | None = None, *, core: Any = None) -> Any:
    """Converts the model and compiles it for the CPU. Its `roikit_report` has the report.

    `core` gets the extension added to it.
    """
    core, config = _with_extension(core), dict(config or {})
    if _core.has_vector_code():
        converted, report = convert(model, core=core)
    else:
        converted = model if isinstance(model, ov.Model) else read(model, core)
        report = Report([], [("all", "nodes", NO_VECTOR_CODE)])
    if report.replaced:
        compiled = _compile_keeping_errors(core, converted, config)
    else:
        compiled = core.compile_model(converted, "CPU", config)
    compiled.roikit_report = report
    return compiled
