"""Graphs of nodes, which choose their layouts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from . import _core
from ._arrays import Array, library_of
from ._nodes import Descriptor, Node, checked_shape, is_shape
from ._run import AS_GIVEN, bind, finish, threads_set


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


def _on_host(data: Array) -> object:
    dense = library_of(data).dense(data, True)
    return library_of(dense).export(dense)


class Graph:
    """Nodes, joined by names. Each method that adds a part returns the graph.

    A source is the name of an input, a constant or a node, or `node.port`. A layout, type or device
    of None is left for `compile` to choose.
    """

    def __init__(self) -> None:
        self._core = _core.Graph()

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Graph:
        """Reads a graph file."""
        graph = Graph()
        graph._core = _core.Graph.load(os.fsencode(path))
        return graph

    @staticmethod
    def parse(text: str, folder: str | os.PathLike[str] = "") -> Graph:
        """Reads the text of a graph file. Files that it names are looked for in `folder`."""
        graph = Graph()
        graph._core = _core.Graph.parse(text, os.fsencode(folder))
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
            self._core.input(name, checked_shape(like), rule)
        else:
            self._core.sampled_input(name, _on_host(like), rule)
        if count is not None:
            self._core.count(name, count)
        return self

    def constant(self, name: str, value: Array) -> Graph:
        """Adds a copy of `value`."""
        self._core.constant(name, _on_host(value))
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
        device: str | None = None,
    ) -> Graph:
        """Adds a node. The keywords narrow its descriptors."""
        options = _core.Options(layout, out_layout, precision, device)
        self._core.node(
            name, node._core, [sources] if isinstance(sources, str) else list(sources), options
        )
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
        options = _core.Options(layout, None, precision, device, max_isa)
        return CompiledGraph(self._core.compile(options, accelerator, timed, threads_set()))


class CompiledGraph:
    """A graph with its layouts chosen. It is immutable, and many threads may call it at once."""

    def __init__(self, core: _core.CompiledGraph) -> None:
        self._core = core
        self.inputs, self.outputs = (
            tuple(
                Port(name, shape, *form, ports[by][0] if by >= 0 else None)
                for name, shape, form, by in ports
            )
            for ports in (core.inputs, core.outputs)
        )
        self.steps = tuple(Step(*step) for step in core.steps)

    def __call__(self, /, *inputs: Array, **named: Array) -> dict[str, Array]:
        """Takes the inputs in order or by name, and returns the outputs by name.

        An output with a count keeps its capacity: `outputs` says which port counts it.
        """
        names = [port.name for port in self.inputs]
        if len(inputs) > len(names) or set(named) != set(names[len(inputs) :]):
            raise TypeError(
                f"{len(inputs)} inputs and the names {sorted(named)} were given;"
                f" the inputs are {names}"
            )
        arrays = [*inputs, *(named[name] for name in names[len(inputs) :])]
        on_gpu = [x for x, port in zip(arrays, self.inputs, strict=True) if port.device != "cpu"]
        like = (on_gpu or [x for x in arrays if hasattr(x, "dtype")] or [0])[0]
        library = library_of(like)
        library.refuse_gradient(like)
        call = bind(self._core, arrays, AS_GIVEN)
        if call.on_cuda and not on_gpu:
            # No array names a device, so the graph works on the default one, and waits for it.
            if any(port.device != "cpu" for port in self.outputs):
                raise ValueError("an output is on cuda; an input must then be there too")
            outputs = [library.empty(like, *form) for form in call.outputs()]
            call.run([library.export(y) for y in outputs], 0, 0, None)
            _core.synchronize(0, 0)
        else:
            outputs = finish(call, library, like)
        given = library.give(like, outputs)
        return {port.name: y for port, y in zip(self.outputs, given, strict=True)}
