"""Graphs of nodes, which choose their layouts."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from ._arrays import Array, Literal, library_of
from ._nodes import Descriptor, Node, checked_shape, is_shape
from ._run import AS_GIVEN, call, threads_set


class Port(NamedTuple):
    """An input or output of a compiled graph."""

    name: str
    shape: tuple[int, ...]
    """That it was compiled for. Only a feature map's channel count binds."""
    type: str
    layout: str
    device: str
    counted_by: str | None
    """The port that says how many rows are valid."""


class Step(NamedTuple):
    """A node, a reorder or a copy that a compiled graph runs."""

    name: str
    op: str
    descriptor: Descriptor


def _on_host(data: Array, name: str) -> Array:
    """A copy that nobody else can change."""
    library = library_of(data)
    library.refuse_untracked(data, name, True)
    is_floats = isinstance(library, Literal) and "float" in library.type_name(data)
    return library.converted(data, name, "f32" if is_floats else None, True)


def _exported(data: Array, name: str) -> object:
    """With integers of a width that roikit lacks as i64."""
    library = library_of(data)
    if library.carrier_of(data) is not None:
        data = library.converted(data, name, "i64", True)
    return library.export(data)


class _File(NamedTuple):
    """A graph file with the data that it names, which may be gone by the time it is unpickled."""

    content: dict[str, Any]
    data: dict[str, bytes]

    @staticmethod
    def read(text: str | bytes, folder: Path) -> _File:
        file = _File(json.loads(text.lstrip("\ufeff") if isinstance(text, str) else text), {})
        for entry in (*file.content.get("inputs", ()), *file.content.get("constants", ())):
            if "file" in entry:
                name = f"{len(file.data)}.npy"
                file.data[name] = (folder / entry["file"].replace("\\", "/")).read_bytes()
                entry["file"] = name
        return file

    def graph(self, fixed: _Formats) -> Graph:
        content = dict(self.content)
        for side in ("inputs", "outputs"):
            entries = content.get(side, ())
            content[side] = [one | fixed.get((side, one["name"]), {}) for one in entries]
        with tempfile.TemporaryDirectory() as folder:
            for name, data in self.data.items():
                Path(folder, name).write_bytes(data)
            return Graph.parse(json.dumps(content), folder)


_Formats = dict[tuple[str, str], dict[str, str]]
"""The layout, type and device of ports, by their side and name."""
_Part = tuple[str, tuple[Any, ...], dict[str, Any]]
"""A method of `Graph` that was called, and its arguments."""


def _refuse_quantised_maps(parts: Sequence[_Part]) -> None:
    """Names the type that a constant or a sample was given in, which the core may not see."""
    data = {given[0]: given[1] for method, given, _ in parts if method in ("input", "constant")}
    for _, node, sources in (given for method, given, _ in parts if method == "node"):
        for i, source in enumerate(sources):
            if node._takes_a_map_at(i) and hasattr(data.get(source), "dtype"):
                given = library_of(data[source]).type_name(data[source])
                if "int" in given:
                    raise TypeError(
                        f"{source} has type {given}; must hold reals, so dequantise it first"
                    )


def _rebuilt(file: _File | None, parts: Sequence[_Part], fixed: _Formats) -> Graph:
    graph = Graph() if file is None else file.graph(fixed)
    for method, arguments, keywords in parts:
        getattr(graph, method)(*arguments, **keywords | fixed.get((f"{method}s", arguments[0]), {}))
    return graph


def _recompiled(
    file: _File | None, parts: Sequence[_Part], fixed: _Formats, options: dict[str, Any]
) -> CompiledGraph:
    return _rebuilt(file, parts, fixed).compile(**options)


class Graph:
    """Nodes, joined by names. Each method that adds a part returns the graph.

    A source is the name of an input, a constant or a node, or `node.port`. A layout, type or device
    of None is left for `compile` to choose.
    """

    def __init__(self) -> None:
        self._core = _core.Graph()
        # A graph is pickled as the steps that made it.
        self._file: _File | None = None
        self._parts: list[_Part] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self._file, self._parts, {})

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Graph:
        """Reads a graph file."""
        graph = Graph()
        graph._core = _core.Graph.load(os.fsencode(path))
        graph._file = _File.read(Path(path).read_bytes(), Path(path).parent)
        return graph

    @staticmethod
    def parse(text: str, folder: str | os.PathLike[str] = "") -> Graph:
        """Reads the text of a graph file. Files that it names are looked for in `folder`."""
        graph = Graph()
        graph._core = _core.Graph.parse(text, os.fsencode(folder))
        graph._file = _File.read(text, Path(folder))
        return graph

    def input(
        self,
        name: str,
        like: Array | Sequence[int],
        *,
        layout: str | None = "ncsp",
        type: str | None = "f32",
        device: str | None = "cpu",
        count: str | None = None,
    ) -> Graph:
        """Adds an input, from a typical shape or a sample. `count` is the input that counts it."""
        rule = _core.PortRule(layout, type, device)
        if is_shape(like):
            like = checked_shape(like)
            self._core.input(name, like, rule)
        else:
            like = _on_host(like, name)
            self._core.sampled_input(name, _exported(like, name), rule)
        if count is not None:
            self._core.count(name, count)
        keywords = {"layout": layout, "type": type, "device": device, "count": count}
        self._parts.append(("input", (name, like), keywords))
        return self

    def constant(self, name: str, value: Array) -> Graph:
        """Adds a copy of `value`."""
        value = _on_host(value, name)
        self._core.constant(name, _exported(value, name))
        self._parts.append(("constant", (name, value), {}))
        return self

    def node(
        self,
        name: str,
        node: Node,
        sources: Sequence[str],
        *,
        layout: str | None = None,
        out_layout: str | None = None,
        precision: str | None = None,
        out_precision: str | None = None,
        device: str | None = None,
    ) -> Graph:
        """Adds a node. The keywords narrow its descriptors."""
        sources = [sources] if isinstance(sources, str) else list(sources)
        narrowed: dict[str, Any] = {
            "layout": layout,
            "out_layout": out_layout,
            "precision": precision,
            "out_precision": out_precision,
            "device": device,
        }
        self._core.node(name, node._core, sources, _core.Options(**narrowed))
        self._parts.append(("node", (name, node, sources), narrowed))
        return self

    def output(
        self,
        name: str,
        source: str | None = None,
        *,
        layout: str | None = "ncsp",
        type: str | None = "f32",
        device: str | None = "cpu",
    ) -> Graph:
        """Adds an output, whose source is by default its name."""
        self._core.output(name, source or name, _core.PortRule(layout, type, device))
        keywords = {"layout": layout, "type": type, "device": device}
        self._parts.append(("output", (name, source), keywords))
        return self

    def compile(
        self,
        *,
        timed: bool = False,
        accelerator: str = "cpu",
        layout: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        max_isa: str | None = None,
    ) -> CompiledGraph:
        """Chooses a descriptor for each node, by estimates or by timing on this machine.

        `accelerator` is a GPU that nodes may use. The other keywords narrow every node.
        """
        _refuse_quantised_maps(self._parts)
        narrowed: dict[str, Any] = {
            "layout": layout,
            "precision": precision,
            "device": device,
            "max_isa": max_isa,
        }
        core = self._core.compile(_core.Options(**narrowed), accelerator, timed, threads_set())
        return CompiledGraph(core, self, {"timed": timed, "accelerator": accelerator, **narrowed})


def _own_ports(ports: Sequence[_core.GraphPort]) -> tuple[Port, ...]:
    """Without the counts that the core has added, to cut outputs with."""
    names = {i: port.name for i, port in enumerate(ports) if not port.is_added}
    return tuple(
        Port(port.name, port.shape, port.type, port.layout, port.device, names.get(port.counted_by))
        for port in ports
        if not port.is_added
    )


class CompiledGraph:
    """A graph with its layouts chosen. It is immutable, and many threads may call it at once."""

    def __init__(self, core: _core.CompiledGraph, graph: Graph, options: dict[str, Any]) -> None:
        self._core = core
        self._file, self._parts, self._options = graph._file, list(graph._parts), options
        self.inputs, self.outputs = _own_ports(core.inputs), _own_ports(core.outputs)
        self.steps = tuple(Step(step.name, step.op, step.descriptor) for step in core.steps)

    def __reduce__(self) -> tuple[Any, ...]:
        # The copy is compiled anew, maybe on another machine, but keeps the ports' formats.
        fixed = {
            (side, port.name): {"layout": port.layout, "type": port.type, "device": port.device}
            for side, ports in (("inputs", self.inputs), ("outputs", self.outputs))
            for port in ports
        }
        return _recompiled, (self._file, self._parts, fixed, self._options)

    def __deepcopy__(self, memo: dict[int, Any]) -> CompiledGraph:
        return self

    def __call__(self, /, *inputs: Array, **named: Array) -> dict[str, Array]:
        """Takes the inputs in order or by name, and returns the outputs by name.

        An output whose count is an output too keeps its capacity: `outputs` says which port counts
        it. Any other is cut to its valid rows.
        """
        names = [port.name for port in self.inputs]
        if len(inputs) > len(names) or set(named) != set(names[len(inputs) :]):
            raise TypeError(
                f"{len(inputs)} inputs and the names {sorted(named)} were given;"
                f" the inputs are {names}"
            )
        arrays = (*inputs, *(named[name] for name in names[len(inputs) :]))
        on_gpu = [x for x, port in zip(arrays, self.inputs, strict=True) if port.device != "cpu"]
        like = (on_gpu or [x for x in arrays if hasattr(x, "dtype")] or [0])[0]
        has_reals = any(port.type.startswith(("f", "bf")) for port in self.outputs)
        for x, port in zip(arrays, self.inputs, strict=True):
            library_of(x).refuse_untracked(x, port.name, has_reals)
        outputs = call(like, self._core, arrays, AS_GIVEN, only_results=True)
        return {port.name: y for port, y in zip(self.outputs, outputs, strict=True)}
