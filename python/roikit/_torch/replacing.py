"""What the replacements of libraries' functions share."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.func import debug_unwrap

from .. import _core
from .._arrays import Torch
from .._dialects import node_for
from .._report import NO_VECTOR_CODE
from . import plugin
from .operators import run_eagerly, text_of
from .serving import count_served
from .tally import DeclinedError

PLAIN = (torch.Tensor, torch.nn.Parameter)
_torch = Torch()
_HAS_VECTOR_CODE = _core.has_vector_code()


def are_plain(*tensors: Any) -> bool:
    """Whether they are ordinary tensors, in a call that is being run and not recorded."""
    for x in tensors:
        if type(x) not in PLAIN or not (x.is_cpu or x.is_cuda) or debug_unwrap(x) is not x:
            return False
    return not _torch.is_recording() and not any(map(_torch.has_tangent, tensors))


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
    if inputs[0].is_cpu and not _HAS_VECTOR_CODE:
        raise DeclinedError(NO_VECTOR_CODE)
    for x in inputs:
        if x.dtype is torch.float64:
            raise DeclinedError(f"the type is {x.dtype}")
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
