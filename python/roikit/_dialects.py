"""Finds the node for a function's arguments, and puts boxes into the form that it takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arrays import Array, Library, Literal, library_of
from ._nodes import Node, plain_attribute

_LISTS = (list, tuple)
_MOST_NODES = 256
_nodes: dict[tuple[Any, ...], Node] = {}


def node_for(op: str, dialect: str, arguments: dict[str, Any]) -> Node:
    """The node for a function's arguments, of which None means that one was not given."""
    try:
        return _nodes[(op, dialect, *arguments, *arguments.values())]
    except (KeyError, TypeError):
        pass
    plain = {k: _hashable(k, v) for k, v in arguments.items()}
    key = (op, str(dialect), *plain, *plain.values())
    node = _nodes.get(key)
    if node is None:
        if not isinstance(dialect, str):
            raise TypeError(f"dialect is {dialect!r:.80}; must be a string")
        given = {k: plain_attribute(k, v) for k, v in plain.items() if v is not None}
        node = Node(op, dialect, _core.in_dialect(op, dialect, given))
        if len(_nodes) >= _MOST_NODES:
            _nodes.clear()
        _nodes[key] = node
    return node


def _hashable(name: str, value: object) -> object:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list) and all(type(entry) in (int, float) for entry in value):
        return tuple(value)
    return plain_attribute(name, value)


def with_boxes(
    node: Node, boxes: Array | Sequence[Array], indices: Array | None, columns: int = 4
) -> tuple[Array, ...]:
    """The node's inputs for boxes that name their images in any of the functions' ways."""
    if "batch_indices" in node.input_names:
        return _index_apart(boxes, indices, columns)
    return (index_first(boxes, indices, columns),)


def _is_narrow(library: Library, x: Array) -> bool:
    name = library.type_name(x)
    return not isinstance(library, Literal) and "float" in name and "64" not in name


def _as_reals(parts: Sequence[Array]) -> list[Array]:
    """All in one type, and in the first one's library. It is f64 unless f32 holds them all."""
    libraries = [library_of(part) for part in parts]
    for library, part in zip(libraries, parts, strict=True):
        library.refuse_untracked(part, "boxes", True)
        library.export(part)  # refuses what holds no plain numbers
    narrow = all(map(_is_narrow, libraries, parts))
    reals = [
        own.cast(own.native(part), "float32" if narrow else "float64")
        for own, part in zip(libraries, parts, strict=True)
    ]
    first = library_of(reals[0])
    return [x if library_of(x) is first else first.to_device_of(reals[0], x) for x in reals]


def _check_rows(name: str, x: Array, columns: int) -> None:
    if len(x.shape) != 2 or x.shape[1] != columns:
        raise ValueError(f"{name} has shape {list(x.shape)}; must be [R, {columns}]")


def index_first(boxes: Array | Sequence[Array], indices: Array | None, columns: int = 4) -> Array:
    """Rows that start with their image's index."""
    if indices is not None:
        rows, index = _as_reals([boxes, indices])
        _check_rows("with batch_indices, boxes", rows, columns)
        if tuple(index.shape) != (rows.shape[0],):
            raise ValueError(
                f"batch_indices has shape {list(index.shape)}; must be [{rows.shape[0]}]"
            )
        xp = library_of(rows).xp
        return xp.concatenate([index[:, None], rows], 1)
    if not isinstance(boxes, _LISTS) or not all(hasattr(part, "__dlpack__") for part in boxes):
        return boxes
    if not boxes:
        raise ValueError("boxes is an empty list; must hold an array for each image")
    parts = _as_reals(boxes)
    xp = library_of(parts[0]).xp
    for i, part in enumerate(parts):
        _check_rows(f"boxes[{i}]", part, columns)
    return xp.concatenate(
        [xp.concatenate([xp.full_like(part[:, :1], i), part], 1) for i, part in enumerate(parts)]
    )


def _index_apart(
    boxes: Array | Sequence[Array], indices: Array | None, columns: int = 4
) -> tuple[Array, Array]:
    """Rows of boxes, and their images' indices."""
    if indices is not None:
        return boxes, indices
    rows = _as_reals([index_first(boxes, None, columns)])[0]
    _check_rows("without batch_indices, boxes", rows, columns + 1)
    library = library_of(rows)
    # A NaN must not turn into an index that happens to be valid.
    index = library.xp.clip(library.xp.nan_to_num(rows[:, 0], nan=-2e9), -2e9, 2e9)
    return rows[:, 1:], library.cast(index, "int32")
