from typing import Any

_Format = tuple[str, str, str]

version: str

class Options:
    def __init__(
        self,
        layout: str | None = None,
        out_layout: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        max_isa: str | None = None,
        out_precision: str | None = None,
        optional_outputs: bool = False,
    ) -> None: ...

class Descriptor:
    """One way to run a node."""

    @property
    def implementation(self) -> str: ...
    @property
    def cost(self) -> float:
        """Estimated microseconds on one thread."""
    @property
    def device(self) -> str: ...
    @property
    def layout(self) -> str: ...
    @property
    def out_layout(self) -> str: ...
    @property
    def precision(self) -> str: ...
    @property
    def inputs(self) -> list[_Format]:
        """The type, layout and device of each."""
    @property
    def outputs(self) -> list[_Format]:
        """The type, layout and device of each."""

class Primitive:
    @property
    def descriptor(self) -> Descriptor: ...

class Bf16Bits:
    def __init__(self, exported: object, /) -> None: ...

class Library:
    def __init__(self, own: object, library_of: object, is_literal: bool, /) -> None: ...

class Port:
    name: str
    role: str
    optional: bool

class Node:
    def __init__(self, op: str, dialect: str, attributes: dict[str, Any], /) -> None: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    def descriptors(self, inputs: list[Any], options: Options, /) -> list[Descriptor]: ...
    def output_shapes(self, inputs: list[Any], /) -> list[tuple[int, ...]]: ...
    def create(self, descriptor: Descriptor, /) -> Primitive: ...

class PortRule:
    def __init__(self, layout: str | None, type: str | None, device: str | None) -> None: ...

class GraphPort:
    name: str
    shape: tuple[int, ...]
    type: str
    layout: str
    device: str
    counted_by: int
    is_added: bool

class GraphStep:
    name: str
    op: str
    descriptor: Descriptor

class CompiledGraph:
    @property
    def inputs(self) -> list[GraphPort]: ...
    @property
    def outputs(self) -> list[GraphPort]: ...
    @property
    def steps(self) -> list[GraphStep]: ...

class Graph:
    @staticmethod
    def load(path: bytes, /) -> Graph: ...
    @staticmethod
    def parse(text: str, folder: bytes, /) -> Graph: ...
    def input(self, name: str, shape: list[int], rule: PortRule, /) -> None: ...
    def sampled_input(self, name: str, exported: object, rule: PortRule, /) -> None: ...
    def count(self, boxes: str, count: str, /) -> None: ...
    def constant(self, name: str, exported: object, /) -> None: ...
    def node(self, name: str, node: Node, sources: list[str], options: Options, /) -> None: ...
    def output(self, name: str, source: str, rule: PortRule, /) -> None: ...
    def compile(
        self, options: Options, accelerator: str, timed: bool, threads: int, /
    ) -> CompiledGraph: ...

def call(
    like: object,
    library: Library,
    threads: int,
    stream: int | None,
    target: Node | Primitive | CompiledGraph,
    inputs: tuple[Any, ...],
    options: Options,
    out: list[Any] | None,
    only_results: bool,
) -> list[Any]: ...
def reorder(
    like: object,
    library: Library,
    threads: int,
    stream: int | None,
    layout: str,
    precision: str | None,
    channels: int | None,
) -> list[Any]: ...
def in_dialect(op: str, dialect: str, arguments: dict[str, Any], /) -> dict[str, Any]: ...
def has_vector_code() -> bool: ...
def info() -> dict[str, Any]: ...
def operators() -> list[tuple[str, list[str]]]: ...
def is_writable(producer: object, /) -> bool: ...
def holds_bf16(exported: object, /) -> bool: ...
def reexport(exported: object, exchange: bool, /) -> Any: ...
def after_fork() -> None: ...
def synchronize(device: int, stream: int, threads: int, /) -> None: ...
