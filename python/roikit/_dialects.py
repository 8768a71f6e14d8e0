"""Puts torchvision's arguments and boxes into the form that another dialect takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._arrays import Array, library_of
from ._nodes import Node, plain_attribute
from ._numbers import suited

_SIZE_NAMES = {
    ("RoiAlign", "onnx"): ("output_height", "output_width"),
    ("RoiAlign", "tensorrt"): ("output_height", "output_width"),
    ("RoiAlign", "openvino"): ("pooled_h", "pooled_w"),
    ("RoiAlignRotated", "openvino"): ("pooled_h", "pooled_w"),
    ("RoiPool", "onnx"): ("pooled_shape",),
    ("RoiPool", "openvino"): ("pooled_h", "pooled_w"),
    ("RoiPool", "mnn"): ("pooledHeight", "pooledWidth"),
    ("PsRoiPool", "openvino"): ("group_size", "group_size"),
    ("DeformablePsRoiPool", "openvino"): ("group_size", "group_size"),
    ("MultiLevelRoiAlign", "openvino"): ("output_size", "output_size"),
}
# The attribute, and its values without and with the shift by half a pixel.
_ALIGNMENTS = {
    "onnx": ("coordinate_transformation_mode", "output_half_pixel", "half_pixel"),
    "tensorrt": ("coordinate_transformation_mode", 0, 1),
    "openvino": ("aligned_mode", "asymmetric", "half_pixel_for_nn"),
}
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
        given = {k: v for k, v in plain.items() if v is not None}
        node = Node(op, dialect, _translate(op, dialect, given))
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


def _translate(op: str, dialect: str, given: dict[str, Any]) -> dict[str, Any]:
    def rename(old: str, new: dict[str, Any]) -> None:
        del given[old]
        if twice := sorted(new.keys() & given.keys()):
            raise ValueError(f"{op} ({dialect}): {old} and {twice[0]} are both given; give one")
        given.update(new)

    if dialect == "torchvision":
        return given
    names = _SIZE_NAMES.get((op, dialect))
    if names is not None and "output_size" in given:
        size = plain_attribute("output_size", given["output_size"])
        square = len(names) == 2 and names[0] == names[1]
        if isinstance(size, str) or len(size) not in (1, 2) or (square and size[0] != size[-1]):
            rule = "one number" if square else "[height, width] or one number"
            raise ValueError(f"{op} ({dialect}): output_size is {size}; must be {rule}")
        pair = (size[0], size[-1])
        rename("output_size", dict(zip(names, pair if len(names) == 2 else [pair], strict=True)))
    if isinstance(given.get("sampling_ratio"), int | float):
        given["sampling_ratio"] = max(given["sampling_ratio"], 0)
    if op == "RoiAlign" and dialect in _ALIGNMENTS and "aligned" in given:
        name, plain, shifted = _ALIGNMENTS[dialect]
        rename("aligned", {name: shifted if given["aligned"] else plain})
    if (op, dialect) == ("RoiAlign", "openvino"):
        given.setdefault("mode", "avg")
    if dialect == "mnn" and given.get("spatial_scale") == 1 and "spatialScale" in given:
        del given["spatial_scale"]
    if dialect == "mnn" and "spatial_scale" in given:
        rename("spatial_scale", {"spatialScale": given["spatial_scale"]})
    if (op, dialect) == ("MultiLevelRoiAlign", "openvino") and "scales" in given:
        scales = plain_attribute("scales", given["scales"])
        if isinstance(scales, str) or not all(scale > 0 for scale in scales):
            raise ValueError(f"{op} ({dialect}): scales is {scales}; must be positive numbers")
        rename("scales", {"pyramid_scales": [1 / scale for scale in scales]})
    return given


def _as_f32(x: Array) -> Array:
    library = library_of(x)
    library.refuse_untracked(x, "boxes", True)
    return library.cast(library.native(suited(x, "boxes", "real")), "float32")


def _check_rows(name: str, x: Array, columns: int) -> None:
    if len(x.shape) != 2 or x.shape[1] != columns:
        raise ValueError(f"{name} has shape {list(x.shape)}; must be [R, {columns}]")


def index_first(boxes: Array | Sequence[Array], indices: Array | None, columns: int = 4) -> Array:
    """Rows that start with their image's index."""
    if indices is not None:
        rows, index = _as_f32(boxes), _as_f32(indices)
        _check_rows("with batch_indices, boxes", rows, columns)
        if tuple(index.shape) != (rows.shape[0],):
            raise ValueError(
                f"batch_indices has shape {list(index.shape)}; must be [{rows.shape[0]}]"
            )
        xp = library_of(rows).xp
        return xp.concatenate([xp.asarray(index)[:, None], rows], 1)
    if not isinstance(boxes, _LISTS) or not all(hasattr(part, "__dlpack__") for part in boxes):
        return boxes
    if not boxes:
        raise ValueError("boxes is an empty list; must hold an array for each image")
    parts = [_as_f32(part) for part in boxes]
    library = library_of(parts[0])
    xp = library.xp
    parts = [part if library_of(part) is library else xp.asarray(part) for part in parts]
    for i, part in enumerate(parts):
        _check_rows(f"boxes[{i}]", part, columns)
    return xp.concatenate(
        [xp.concatenate([xp.full_like(part[:, :1], i), part], 1) for i, part in enumerate(parts)]
    )


def index_apart(
    boxes: Array | Sequence[Array], indices: Array | None, columns: int = 4
) -> tuple[Array, Array]:
    """Rows of boxes, and their images' indices."""
    if indices is not None:
        return boxes, indices
    rows = _as_f32(index_first(boxes, None, columns))
    _check_rows("without batch_indices, boxes", rows, columns + 1)
    library = library_of(rows)
    # A NaN must not turn into an index that happens to be valid.
    index = library.xp.clip(library.xp.nan_to_num(rows[:, 0], nan=-2e9), -2e9, 2e9)
    return rows[:, 1:], library.cast(index, "int32")
