"""Serves a library's Python functions.

Callers hold a function by name, on instances and in tables, so the function itself must change. It
gets new code: its own source, compiled again with a few lines spliced in that first offer the call
to roikit. There is no wrapper, so `torch.compile` meets no more frames than before, and it takes
the untouched branch. TorchScript reads the source file, which has no such lines.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from . import plugin, tally
from .splices import RESULT, Splice, at_the_start
from .tally import DeclinedError

_probe_thread = threading.local()


def _assert_close(ours: Any, theirs: Any) -> None:
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@dataclass(frozen=True)
class Entry:
    name: str
    """In `stats()`."""
    place: str
    """`module:function` or `module:Class.method`."""
    parameters: str
    """The function's own, with spaces between. Any others are a signature that is not known."""
    replacement: Callable[..., Any]
    """It returns None for a call that is not its business, or raises DeclinedError."""
    probe: Callable[[], tuple[Any, ...] | list[tuple[Any, ...]]]
    """Makes small arguments, or a list of them, on which the replacement must give what the
    original does."""
    splice: Splice = at_the_start
    original: Callable[..., Any] | None = None
    """What the replacement stands for, if that is not the whole function."""
    assert_same: Callable[[Any, Any], None] = _assert_close


def defined_in(module: ModuleType, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Of entries whose places lack the module, those that it defines itself."""
    for entry in entries:
        found = vars(module).get(entry.place.partition(".")[0])
        if getattr(found, "__module__", None) == module.__name__:
            yield replace(entry, place=f"{module.__name__}:{entry.place}")


def count_served(name: str) -> None:
    """A replacement calls this when it has done the work."""
    if not hasattr(_probe_thread, "is_probing"):
        tally.count(name)


class Served:
    """One function, with its two codes."""

    def __init__(self, entry: Entry) -> None:
        """Raises DeclinedError if the function is not as the entry expects."""
        self._entry = entry
        self._function = _find(entry.place)
        self._own_code = code = self._function.__code__
        if list(inspect.signature(self._function).parameters) != entry.parameters.split():
            raise DeclinedError("its signature is not one that roikit knows")
        self._why_not: str | None = None
        """Empty once the probe has agreed."""
        self._probe_lock = threading.Lock()
        gate = f"_roikit_serve_{code.co_name}_{code.co_firstlineno}"
        self._spliced_code = _spliced(code, entry.splice, gate)
        # They stay for good, as a thread may be in the spliced code at any later time.
        self._function.__globals__[gate] = torch.compiler.disable(self._serve)
        self._function.__globals__["_roikit_is_compiling"] = torch.compiler.is_compiling

    def switch(self, on: bool) -> None:
        self._function.__code__ = self._spliced_code if on else self._own_code

    def _serve(self, *arguments: Any) -> Any:
        try:
            if hasattr(_probe_thread, "is_probing"):
                return None
            if self._why_not != "":
                self._require_agreement()
            return self._entry.replacement(*arguments)
        except DeclinedError as reason:
            tally.count_fallback(self._entry.name, str(reason))
            return None

    def _require_agreement(self) -> None:
        with self._probe_lock:
            if self._why_not is None:
                # A new thread has none of the caller's modes: no autocast, tracing or fake tensors.
                with ThreadPoolExecutor(1) as thread:
                    self._why_not = thread.submit(self._disagreement).result()
        if self._why_not:
            raise DeclinedError(self._why_not)

    def _disagreement(self) -> str:
        _probe_thread.is_probing = True
        plugin.step_aside()
        entry, function = self._entry, self._function
        original = entry.original or FunctionType(
            self._own_code, function.__globals__, closure=function.__closure__
        )
        try:
            # Each gets arguments of its own, which it may change.
            calls = [p if isinstance(p, list) else [p] for p in (entry.probe(), entry.probe())]
            for ours, theirs in zip(*calls, strict=True):
                entry.assert_same(entry.replacement(*ours), original(*theirs))
        except DeclinedError:
            # It serves no CPU tensor here. On a GPU it goes by the function's signature alone.
            return ""
        except Exception as error:  # whatever the library's new release raises
            return f"roikit differs from it on a probe: {str(error).partition(chr(10))[0]}"
        return ""


def _find(place: str) -> FunctionType:
    module, _, path = place.partition(":")
    found: Any = sys.modules.get(module) or importlib.import_module(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    found = inspect.unwrap(found)
    if not isinstance(found, FunctionType):
        raise DeclinedError(f"this release has no function {place}")
    return found


def _spliced(code: CodeType, splice: Splice, gate: str) -> CodeType:
    try:
        source = inspect.getsource(code)
    except OSError:
        raise DeclinedError("its source cannot be read") from None
    # A method's lines are indented, and in a class it finds `super()` as before.
    header = "class Owner:\n" if source[0].isspace() else "\n"
    tree = ast.increment_lineno(ast.parse(header + source), code.co_firstlineno - 2)
    function = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    before = set(ast.walk(tree))

    def offer(arguments: list[str]) -> ast.Assign:
        call = f"{gate}({', '.join(arguments)})"
        either = ast.parse(f"None if _roikit_is_compiling() else {call}", mode="eval").body
        return ast.Assign([ast.Name(RESULT, ast.Store())], either)

    splice(function, offer)
    for node in set(ast.walk(tree)) - before:
        ast.copy_location(node, function)
    found = compile(tree, code.co_filename, "exec", dont_inherit=True)
    while found.co_name != code.co_name:
        found = next(one for one in found.co_consts if _holds(one, code.co_name))
    if found.co_freevars != code.co_freevars:
        raise DeclinedError("it is a closure")
    return found


def _holds(constant: object, function: str) -> bool:
    return isinstance(constant, CodeType) and constant.co_name in ("Owner", function)
