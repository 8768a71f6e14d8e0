"""Puts the plugin's kernels in the place of torchvision's, and keeps those for what it declines."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
import torchvision  # noqa: F401  (it defines the operators)

from . import plugin, tally

_POOLINGS = ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")
_OPERATORS = ("nms", *_POOLINGS, *(f"_{name}_backward" for name in _POOLINGS))

_stock = torch.library.Library("roikit_stock", "DEF")


def _their_kernel(name: str, kernel: Any) -> Callable[..., Any]:
    def run(keyset: Any, *arguments: Any) -> Any:
        if reason := plugin.why_declined():
            tally.count_fallback(name.lstrip("_"), reason.decode(errors="replace"))
        try:
            return kernel.call_boxed(keyset, *arguments)
        except Exception as error:
            plugin.note_error(str(error).encode())
            raise

    return run


def _use_up_the_warning() -> None:
    """PyTorch warns of the first kernel that replaces another. Only Python's can be filtered."""
    _stock.define("_replaced() -> ()")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered")
        for _ in range(2):
            _stock.impl("_replaced", lambda: None, "CPU", allow_override=True)


def install() -> None:
    """Once in a process. The kernels serve only while the plugin is switched on."""
    _use_up_the_warning()
    for name in _OPERATORS:
        schema = getattr(torch.ops.torchvision, name).default._schema
        letters = "".join(str(argument.type)[0] for argument in schema.arguments)
        _stock.define(str(schema).removeprefix("torchvision::"))
        _stock.impl(name, torch.library.fallthrough_kernel, "Autograd")
        for device in ("CPU", "CUDA"):
            try:
                theirs = torch.library.get_kernel(f"torchvision::{name}", device)
            except RuntimeError:  # this torchvision was built without the device
                continue
            _stock.impl(name, _their_kernel(name, theirs), device, with_keyset=True)
            if why := plugin.add_drop_in(name.encode(), letters.encode(), device.encode()):
                tally.count_fallback(name.lstrip("_"), why.decode())


def collect_counts() -> None:
    """Moves the plugin's counts to the tally."""
    for name in _OPERATORS:
        tally.count(name.lstrip("_"), plugin.served(name.encode(), True))
