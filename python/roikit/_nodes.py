"""Nodes, their descriptors, and primitives."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._arrays import Array, library_of
from ._run import AS_GIVEN, PLANAR_OUT, call, checked_out, run_like

Descriptor = _core.Descriptor


def _as_lists(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple | range):
        return [_as_lists(name, entry) for entry in value]
    if hasattr(value, "__dlpack__"):
        library_of(value).refuse_untracked(value, name, True)
    return value.tolist() if hasattr(value, "tolist") else value


def _floats(entries: list[Any]) -> list[float]:
    if any(isinstance(entry, str | bytes) for entry in entries):
        raise TypeError("text is no number")
    return [float(entry) for entry in entries]


def plain_attribute(name: str, value: object) -> str | tuple[float, ...]:
    if isinstance(value, str | bytes):
        return value if isinstance(value, str) else value.decode(errors="replace")  # as ONNX has it
    plain = _as_lists(name, value)
    entries = plain if isinstance(plain, list) else [plain]
    try:
        if entries and all(isinstance(entry, list) for entry in entries):
            return str([_floats(entry) for entry in entries])  # as the core takes a list of lists
        return tuple(_floats(entries))
    except (TypeError, ValueError, OverflowError):
        raise TypeError(
            f"{name} is {value!r:.80}; must be a string, a number or a list of numbers"
        ) from None


@functools.lru_cache(maxsize=64)
def _options(
    out_layout: str | None, precision: str | None, device: str | None, optional_outputs: bool
) -> _core.Options:
    return _core.Options(None, out_layout, precision, device, optional_outputs=optional_outputs)


def is_shape(x: object) -> bool:
    return isinstance(x, tuple | list) and all(isinstance(size, int) for size in x)


def checked_shape(shape: Sequence[int]) -> list[int]:
    if not all(0 <= size < 2**63 for size in shape):
        raise ValueError(f"a shape is {list(shape)}; its sizes must be in [0, 2^63)")
    return list(shape)


class Node:
    """An operator with its attributes, under the names that the dialect's engine gives them.

    Calling it runs the best primitive for the inputs as they lie. It is immutable, and many threads
    may call it at once.

    >>> node = Node("RoiAlign", "onnx", output_height=7, output_width=7)
    >>> y = node(x, rois, batch_indices)
    """

    def __init__(
        self, op: str, dialect: str, attributes: Mapping[str, Any] | None = None, /, **more: Any
    ) -> None:
        for what, given in (("op", op), ("dialect", dialect)):
            if not isinstance(given, str):
                raise TypeError(f"{what} is {given!r:.80}; must be a string")
        self.op, self.dialect = op, dialect
        self._attributes = {
            k: plain_attribute(k, v) for k, v in {**(attributes or {}), **more}.items()
        }
        self._core = _core.Node(op, dialect, self._attributes)
        self._inputs = self._core.inputs
        outputs = [port for port in self._core.outputs if not port.optional]
        self.input_names = tuple(port.name for port in self._inputs)
        self.output_names = tuple(port.name for port in outputs)
        roles = [port.role for port in self._inputs]
        self._lead = roles.index("features") if "features" in roles else 0
        self._copies_bits = roles == ["any"]
        self._has_real_outputs = any(port.role != "integers" for port in outputs)

    def __repr__(self) -> str:
        return f"Node({self.op!r}, {self.dialect!r}, {self._attributes})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.dialect, self._attributes)

    def _takes_a_map_at(self, index: int) -> bool:
        """The last input may repeat."""
        return self._inputs[min(index, len(self._inputs) - 1)].role == "features"

    def __call__(
        self,
        *inputs: Array,
        out: Array | Sequence[Array] | None = None,
        out_layout: str | None = None,
        like: Array | None = None,
        optional_outputs: bool = False,
    ) -> Any:
        """Returns the output, or a tuple of all outputs.

        Outputs of data-dependent length keep their capacity, beside their count, so a GPU is never
        waited for. `out` holds arrays to write to. `like` gives the kind, device and precision of
        prior boxes, whose inputs are just sizes. `optional_outputs` adds the optional ones.
        """
        return self._run(self._core, inputs, out, out_layout, like, False, optional_outputs)

    def descriptors(
        self,
        *inputs: Array | Sequence[int],
        layout: str | None = None,
        out_layout: str | None = None,
        precision: str | None = None,
        out_precision: str | None = None,
        device: str | None = "cpu",
        max_isa: str | None = None,
        optional_outputs: bool = False,
    ) -> list[Descriptor]:
        """Lists the ways to run on such inputs, best first. An input is an array or a shape."""
        given = [checked_shape(x) if is_shape(x) else library_of(x).export(x) for x in inputs]
        options = _core.Options(
            layout, out_layout, precision, device, max_isa, out_precision, optional_outputs
        )
        return self._core.descriptors(given, options)

    def create(self, descriptor: Descriptor) -> Primitive:
        """Generates the code for one of this node's descriptors."""
        return Primitive(self, self._core.create(descriptor))

    def _run(
        self,
        target: _core.Node | _core.Primitive,
        inputs: tuple[Array, ...],
        out: Any,
        out_layout: str | None,
        like: Array | None,
        only_results: bool,
        optional_outputs: bool = False,
    ) -> Any:
        names = self.input_names
        for i, x in enumerate(inputs):
            library_of(x).refuse_untracked(
                x, names[i] if i < len(names) else names[-1], self._has_real_outputs
            )
        if like is not None:
            library = library_of(like)
            device = "cuda" if library.is_on_cuda(like) else "cpu"
            options = _options(out_layout, library.precision_of(like), device, optional_outputs)
        else:
            like = inputs[self._lead] if len(inputs) > self._lead else 0
            if out_layout is not None or optional_outputs:
                layout = out_layout or (None if library_of(like).channels_last else "ncsp")
                options = _options(layout, None, None, optional_outputs)
            else:
                options = AS_GIVEN if library_of(like).channels_last else PLANAR_OUT
        if out is not None:
            outputs = checked_out(out)
            call(like, target, inputs, options, out=outputs)
        elif self._copies_bits and target is self._core and (carrier := _carrier_for(inputs)):
            parts = tuple(x.view(carrier) for x in inputs)
            return self._run(target, parts, None, out_layout, None, only_results).view(
                inputs[0].dtype
            )
        else:
            outputs = call(like, target, inputs, options, only_results=only_results)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _carrier_for(parts: Sequence[Array]) -> Any:
    """For parts that are all of one type that roikit lacks, one of its own that is as wide."""
    if not parts or not all(type(x) is type(parts[0]) and hasattr(x, "view") for x in parts):
        return None
    if any(x.dtype != parts[0].dtype for x in parts):
        return None
    return library_of(parts[0]).carrier_of(parts[0])


def run_as_the_engine(
    node: Node, inputs: tuple[Array, ...], out_layout: str | None = None, like: Array | None = None
) -> Any:
    """Gives just the outputs that the dialect's engine has, with just their valid rows."""
    return node._run(node._core, inputs, None, out_layout, like, True)


class Primitive:
    """A node bound to one descriptor. Batch, map size and box count may change between calls.

    A feature map in another layout than the descriptor's is reordered first. A blocked one has the
    shape [N, C / b, H, W, b], with C rounded up.
    """

    def __init__(self, node: Node, core: _core.Primitive) -> None:
        self.node, self._core = node, core
        self.descriptor = core.descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        return self.node.create, (self.descriptor,)

    def __call__(
        self, *inputs: Array, out: Array | Sequence[Array] | None = None, like: Array | None = None
    ) -> Any:
        """As `Node.__call__`."""
        return self.node._run(self._core, inputs, out, None, like, only_results=False)


def reorder(
    input: Array, layout: str = "ncsp", precision: str | None = None, *, channels: int | None = None
) -> Array:
    """Copies a feature map into another layout or precision.

    `nspc` gives [N, C, H, W] with channels-last strides, and a blocked layout [N, C / b, H, W, b].
    Of a blocked input, `channels` says how many are not padding.
    """
    library_of(input).refuse_untracked(input, "input", True)
    return run_like(input, _core.reorder, layout, precision, channels)[0]


def operators() -> dict[str, list[str]]:
    """Each operator's name, with its dialects."""
    return dict(_core.operators())


def info() -> dict[str, Any]:
    """The version, the instruction set in use, the CPU's features and the usable devices."""
    return _core.info()
