"""Which nodes of an ONNX graph some tensors need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .._onnx import subgraphs


def reads(node: Any) -> set[str]:
    """Its inputs, and what its bodies read from around them."""
    names = set(node.input)
    for body in subgraphs(node):
        own = {x.name for x in (*body.input, *body.initializer)}
        own |= {name for inner in body.node for name in inner.output}
        names |= set().union({x.name for x in body.output}, *map(reads, body.node)) - own
    return names - {""}


def needed_for(
    nodes: Sequence[Any], wanted: Iterable[str], given: Collection[str] = ()
) -> tuple[list[Any], set[str]]:
    """Those nodes in their order, and all tensors that are wanted or that they read."""
    names, needed = set(wanted), []
    for node in reversed(nodes):
        if any(name in names and name not in given for name in node.output):
            needed.append(node)
            names |= reads(node)
    return needed[::-1], names


def downstream_of(nodes: Sequence[Any], sources: Iterable[str]) -> list[Any]:
    names, found = set(sources), []
    for node in nodes:
        if not names.isdisjoint(reads(node)):
            found.append(node)
            names.update(node.output)
    return found


def with_nodes(nodes: Sequence[Any], new: Sequence[Any], results: Collection[str]) -> list[Any]:
    """The new nodes stand where the first maker of a result did, and all those makers go."""
    goes = [any(name in results for name in node.output) for node in nodes]
    first = goes.index(True)
    later = (node for node, is_gone in zip(nodes[first:], goes[first:], strict=True) if not is_gone)
    return [*nodes[:first], *new, *later]
