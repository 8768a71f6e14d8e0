"""Nodes, their descriptors, and primitives."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._arrays import Array, library_of
from ._numbers import suited
from ._run import AS_GIVEN, PLANAR_OUT, bind, finish, reordered, threads_set

Descriptor = _core.Descriptor


def _as_lists(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple | range):
        return [_as_lists(name, entry) for entry in value]
    if hasattr(value, "__dlpack__"):
        library_of(value).refuse_untracked(value, name, True)
    return value.tolist() if hasattr(value, "tolist") else value


def plain_attribute(name: str, value: object) -> str | tuple[float, ...]:
    if isinstance(value, str):
        return value
    plain = _as_lists(name, value)
    entries = plain if isinstance(plain, list) else [plain]
    if all(isinstance(entry, list) and len(entry) == 2 for entry in entries):
        entries = [number for pair in entries for number in pair]  # as anchors often come
    try:
        if not any(isinstance(entry, str | bytes) for entry in entries):
            return tuple(float(entry) for entry in entries)
    except (TypeError, ValueError, OverflowError):
        pass
    raise TypeError(f"{name} is {value!r:.80}; must be a string, a number or a list of numbers")


@functools.lru_cache(maxsize=64)
def _options(out_layout: str | None, precision: str | None, device: str | None) -> _core.Options:
    return _core.Options(None, out_layout, precision, device)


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
        inputs, outputs = self._core.inputs, self._core.outputs
        self.input_names = tuple(name for name, _ in inputs)
        self.output_names = tuple(name for name, *_ in outputs)
        self._inputs = inputs
        self._lead = next((i for i, (_, kind) in enumerate(inputs) if kind == "map"), 0)
        self._reals = [i for i, (*_, whole) in enumerate(outputs) if not whole]
        self._engines = [(i, by) for i, (_, by, extra, _) in enumerate(outputs) if not extra]
        self._has_counts = any(by >= 0 for _, by in self._engines)

    def __repr__(self) -> str:
        return f"Node({self.op!r}, {self.dialect!r}, {self._attributes})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.dialect, self._attributes)

    def _port(self, index: int) -> tuple[str, str]:
        """The name and kind of an input. The last one may repeat."""
        return self._inputs[min(index, len(self._inputs) - 1)]

    def _refuse_untracked(self, inputs: Sequence[Array]) -> None:
        for i, x in enumerate(inputs):
            library_of(x).refuse_untracked(x, self._port(i)[0], bool(self._reals))

    def __call__(
        self,
        *inputs: Array,
        out: Array | Sequence[Array] | None = None,
        out_layout: str | None = None,
        like: Array | None = None,
    ) -> Any:
        """Returns the output, or a tuple of all outputs.

        Outputs of data-dependent length keep their capacity, beside their count, so a GPU is never
        waited for. `out` holds arrays to write to. `like` gives the kind, device and precision of
        prior boxes, whose inputs are just sizes.
        """
        if out is None and like is None and not self._has_counts:
            return run_as_the_engine(self, inputs, out_layout)
        return _one_or_all(self._run(self._core, inputs, out, out_layout, like, False))

    def descriptors(
        self,
        *inputs: Array | Sequence[int],
        layout: str | None = None,
        out_layout: str | None = None,
        precision: str | None = None,
        device: str | None = "cpu",
        max_isa: str | None = None,
    ) -> list[Descriptor]:
        """Lists the ways to run on such inputs, best first. An input is an array or a shape."""
        given: list[object] = []
        for i, x in enumerate(inputs):
            array = None if is_shape(x) else suited(x, *self._port(i))
            given.append(checked_shape(x) if array is None else library_of(array).export(array))
        options = _core.Options(layout, out_layout, precision, device, max_isa)
        return self._core.descriptors(given, options)

    def create(self, descriptor: Descriptor) -> Primitive:
        """Generates the code for one of this node's descriptors."""
        return Primitive(self, self._core.create(descriptor))

    def _run(
        self,
        target: Any,
        inputs: Sequence[Array],
        out: Any,
        out_layout: str | None,
        like: Array | None,
        as_the_engine: bool,
    ) -> list[Array]:
        lead = like if like is not None else inputs[self._lead] if len(inputs) > self._lead else 0
        library = library_of(lead)
        if like is not None:
            on_cuda = like.__dlpack_device__()[0] in (2, 13)
            options = _options(out_layout, library.type_of(like), "cuda" if on_cuda else "cpu")
        elif out_layout is not None:
            options = _options(out_layout, None, None)
        else:
            options = AS_GIVEN if library.channels_last else PLANAR_OUT
        self._refuse_untracked(inputs)
        call = bind(target, [suited(x, *self._port(i)) for i, x in enumerate(inputs)], options)
        if out is not None:
            given = list(out) if isinstance(out, list | tuple) else [out]
            finish(call, library, lead, given)
            return given
        outputs = finish(call, library, lead, fills=not as_the_engine)
        reals = self._reals
        if as_the_engine and self._has_counts:
            counts = {by: int(outputs[by][0]) for by in {by for _, by in self._engines} if by >= 0}
            # Copies, so that the rows do not keep the whole capacity alive.
            outputs = [
                library_of(outputs[i]).dense(outputs[i][: counts[by]], False)
                if by >= 0
                else outputs[i]
                for i, by in self._engines
            ]
            reals = [i for i in reals if i < len(outputs)]
        if library.is_f64(lead) and (like is not None or self._port(self._lead)[1] != "whole"):
            for i in reals:
                outputs[i] = library.cast(outputs[i], "float64")
        return library.give(lead, outputs)


def _one_or_all(outputs: list[Array]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def run_as_the_engine(
    node: Node, inputs: tuple[Array, ...], out_layout: str | None = None, like: Array | None = None
) -> Any:
    """Gives just the outputs that the dialect's engine has, with just their valid rows."""
    if like is None and len(inputs) > node._lead:
        # The common call takes half the time in one step. For any other that gives None.
        lead = inputs[node._lead]
        library = library_of(lead)
        if library.is_plain(lead) and out_layout in (None, "ncsp", "nspc"):
            options = AS_GIVEN if out_layout is None else _options(out_layout, None, None)
            threads = threads_set() or library.threads()
            node._refuse_untracked(inputs)
            try:
                outputs = node._core.run_directly(
                    inputs, library.core, lead, library_of, options, threads
                )
            except TypeError:
                outputs = None
            if outputs is not None:
                return outputs
    return _one_or_all(node._run(node._core, inputs, None, out_layout, like, True))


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
        return _one_or_all(self.node._run(self._core, inputs, out, None, like, False))


def reorder(
    input: Array, layout: str = "ncsp", precision: str | None = None, *, channels: int | None = None
) -> Array:
    """Copies a feature map into another layout or precision.

    `nspc` gives [N, C, H, W] with channels-last strides, and a blocked layout [N, C / b, H, W, b].
    Of a blocked input, `channels` says how many are not padding.
    """
    library = library_of(input)
    library.refuse_untracked(input, "input", True)
    suited(input, "input", "map")
    return library.give(input, [reordered(input, layout, precision, channels)])[0]


def operators() -> dict[str, list[str]]:
    """Each operator's name, with its dialects."""
    return dict(_core.operators())


def info() -> dict[str, Any]:
    """The version, the instruction set in use, the CPU's features and the usable devices."""
    return _core.info()
