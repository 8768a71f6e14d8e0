"""`roikit convert --check`: runs a model and its converted copy, and compares them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._samples import ModelInput, SampleRequest, inputs_of_compiled, inputs_of_session

Run = Callable[[dict[str, Any]], dict[str, Any]]
"""From a model's inputs to its outputs, by name."""

_TOLERANCE = 1e-3
"""Of an output's largest value. Later layers magnify the rounding of a replaced node."""
_TURNS, _SECONDS = 3, 2
"""Each model runs at least so often, and until both have taken so long."""


def _in_onnxruntime(path: Path) -> tuple[Run, list[ModelInput]]:
    import onnxruntime

    from ._onnxruntime_sessions import as_it_is

    session = as_it_is(str(path), onnxruntime.SessionOptions())
    names = [port.name for port in session.get_outputs()]

    def run(given: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(names, session.run(None, given), strict=True))

    return run, inputs_of_session(session, path)


def _in_openvino(path: Path, is_converted: bool) -> tuple[Run, list[ModelInput]]:
    from . import openvino as drop_in

    # In bf16, the default on some CPUs, no two graphs give the same detections.
    config = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = (
        drop_in.compile_model(path, config) if is_converted else drop_in.compile_stock(path, config)
    )
    inputs = inputs_of_compiled(compiled)

    def run(given: dict[str, Any]) -> dict[str, Any]:
        results = compiled([given[port.name] for port in inputs]).items()
        return {
            port.get_any_name() if port.get_names() else str(i): y
            for i, (port, y) in enumerate(results)
        }

    return run, inputs


def _difference(name: str, ours: Any, theirs: Any) -> tuple[str, bool]:
    """A line about one output, and whether that agrees."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return f"{name}: its shape is {list(ours.shape)}, and was {list(theirs.shape)}", False
    differ = (ours != theirs) & ((ours == ours) | (theirs == theirs))  # NaN on both sides agrees
    if theirs.dtype.kind not in "fiu":
        return f"{name} {list(ours.shape)}: {differ.sum()} values differ", not differ.any()
    largest = np.abs(ours[differ].astype(float) - theirs[differ]).max(initial=0)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    allowed = _TOLERANCE * scale if theirs.dtype.kind == "f" else 0
    line = f"{name} {list(ours.shape)}: the largest difference is {largest:.3g}"
    return line, bool(largest <= allowed)


def best_times(runs: Sequence[Callable[[], Any]]) -> list[float]:
    """In milliseconds. The runs take turns."""
    best, turns, end = [math.inf] * len(runs), 0, time.monotonic() + _SECONDS
    while turns < _TURNS or time.monotonic() < end:
        for i, run in enumerate(runs):
            start = time.perf_counter()
            run()
            best[i] = min(best[i], 1e3 * (time.perf_counter() - start))
        turns += 1
    return best


def compare(source: Path, target: Path, request: SampleRequest) -> tuple[str, bool]:
    """What to print, and whether the outputs agree."""

    def attempt(what: str, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise RuntimeError(f"{target} is written, but --check cannot {what}: {error}") from None

    def load(path: Path) -> Any:
        is_ir = target.suffix == ".xml"
        return attempt(
            f"load {path}",
            lambda: _in_openvino(path, path is target) if is_ir else _in_onnxruntime(path),
        )

    (stock, inputs), (converted, _) = load(source), load(target)
    given = request.values_for(inputs)
    theirs = attempt(f"run {source}", lambda: stock(given))
    ours = attempt(f"run {target}", lambda: converted(given))
    pairs = zip(theirs.items(), ours.values(), strict=True)
    lines, verdicts = zip(*(_difference(name, own, y) for (name, y), own in pairs), strict=True)
    before, after = best_times([lambda: stock(given), lambda: converted(given)])
    times = (
        f"{source.name} takes {before:.4g} ms, and {target.name} {after:.4g} ms:"
        f" {before / after:.2f} times as fast"
    )
    doubt = "the outputs differ; detections whose scores tie may have changed places"
    return "\n".join([*lines, times, *([] if all(verdicts) else [doubt])]), all(verdicts)
