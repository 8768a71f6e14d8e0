"""Takes numbers as users hold them: boxes in integers, and ids in a column of reals."""

from __future__ import annotations

from ._arrays import Array, library_of

_WHOLE_TYPES = {"whole": "int64", "i64": "int64", "i32": "int32"}


def suited(x: Array, name: str, kind: str) -> Array:
    """`x` for a port that takes a `map`, `real` numbers, `whole` ones, `i32`, `i64` or `any`."""
    library = library_of(x)
    given = library.type_name(x)
    is_whole = "int" in given
    if "qint" in given or "quint" in given or (is_whole and kind == "map"):
        raise TypeError(
            f"{name} has type {given}; must be f32, bf16 or f16, so dequantise it first"
        )
    if is_whole and kind == "real":
        return library.cast(library.native(x), "float32")
    wanted = _WHOLE_TYPES.get(kind)
    if wanted is None or not (is_whole or "float" in given):
        return x
    if is_whole and "uint64" not in given and (kind == "whole" or given.endswith(f".{wanted}")):
        return x
    if given == wanted:
        return x
    return _whole(library.native(x), name, wanted)


def _whole(x: Array, name: str, wanted: str) -> Array:
    library = library_of(x)
    wide, limit = library.cast(x, "float64"), 2.0 ** (int(wanted[3:]) - 1)
    bad = ~((wide == library.xp.floor(wide)) & (wide >= -limit) & (wide < limit))
    if bad.any():
        value = float(wide[bad].reshape(-1)[0])
        raise ValueError(f"{name} holds {value}; must hold whole numbers that fit {wanted}")
    return library.cast(x, wanted)
