"""What the replacements of libraries' functions share."""

from __future__ import annotations

import functools
import re
from typing import Any

import torch
from torch.func import debug_unwrap

from .. import _core
from .._arrays import Torch
from .._dialects import node_for
from .._nodes import Node
from .._report import NO_VECTOR_CODE
from .._run import AS_GIVEN, call
from . import plugin
from .operators import run_eagerly, text_of
from .serving import count_served
from .tally import DeclinedError

PLAIN = (torch.Tensor, torch.nn.Parameter)
_torch = Torch()
_HAS_VECTOR_CODE = _core.has_vector_code()
_LABEL = re.compile(r"(\w+) \(\w+\): ")
"""How a node opens its errors."""


def are_plain(*tensors: Any) -> bool:
    """Whether they are ordinary tensors, in a call that is being run and not recorded."""
    for x in tensors:
        if type(x) not in PLAIN or not (x.is_cpu or x.is_cuda) or debug_unwrap(x) is not x:
            return False
    return not _torch.is_recording() and not any(map(_torch.has_tangent, tensors))


def require_fast_code(tensors: Any) -> None:
    if tensors[0].is_cpu and not _HAS_VECTOR_CODE:
        raise DeclinedError(NO_VECTOR_CODE)
    for x in tensors:
        if x.dtype is torch.float64:
            raise DeclinedError(f"the type is {x.dtype}")


def require_no_gradient(*tensors: Any) -> None:
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        raise DeclinedError("its results need a gradient; call it under torch.no_grad()")


def node_of(op: str, dialect: str, given: dict[str, Any]) -> Node:
    try:
        return node_for(op, dialect, given)
    except (ValueError, TypeError) as error:
        raise DeclinedError(str(error)) from None


def run_node(
    node: Node, tensors: tuple[Any, ...], *after: Any, before: tuple[Any, ...] = ()
) -> list[Any]:
    """All outputs, with their whole capacity, so a GPU is not waited for. There is no gradient.

    `before` and `after` are the inputs that hold sizes.
    """
    require_fast_code(tensors)
    try:
        return call(tensors[0], node._core, before + tensors + after, AS_GIVEN)
    except (ValueError, TypeError) as error:
        label = _LABEL.match(str(error))
        if label and label[1] != node.op:  # a GPU's fault in an earlier call
            raise
        raise DeclinedError(str(error)) from None


@functools.lru_cache(maxsize=256)
def _attributes(op: str, names: tuple[str, ...], *values: Any) -> str:
    if any(isinstance(value, torch.Tensor) for value in values):  # whose value may change
        raise TypeError("an attribute is a tensor")
    given = dict(zip(names, values, strict=True))
    return text_of(node_for(op, given.pop("dialect", "torchvision"), given))


def run_counted(
    name: str, operator: str, inputs: list[Any], op: str, names: tuple[str, ...], *values: Any
) -> Any:
    """Gives an operator's first output, and counts the call as `name`.

    `names` and `values` are the attributes, with the dialect if that is not torchvision.
    """
    require_fast_code(inputs)
    try:
        attributes = _attributes(op, names, *values)
    except (ValueError, TypeError) as error:
        raise DeclinedError(str(error)) from None
    try:
        y = run_eagerly(operator, inputs, attributes)[0]
    except RuntimeError as error:
        typed = plugin.typed(error)
        if typed is not error and plugin.why_declined():
            raise DeclinedError(str(error)) from None
        raise typed from None
    count_served(name)
    if y.requires_grad:
        y.grad_fn.register_hook(lambda *_: count_served(f"{name}_backward"))
    return y
