"""Runs one call of mmcv or detectron2. It needs their own environment, in which roikit is not.

It reads a pickled `(name, arguments, keywords)`, and writes the pickled results. Arrays travel as
lists with their types, since the two environments' NumPy differ.
"""

import functools
import importlib
import pickle
import sys

import torch


def as_tensor(given):
    return (
        torch.tensor(given["values"], dtype=getattr(torch, given["type"]))
        if isinstance(given, dict)
        else given
    )


def answer(name, arguments, keywords, gradient):
    module, _, path = name.partition(":")
    function = functools.reduce(getattr, path.split("."), importlib.import_module(module))
    inputs = [as_tensor(given) for given in arguments]
    if gradient is not None:
        function(inputs[0].requires_grad_(), *inputs[1:], **keywords).backward(as_tensor(gradient))
        return [inputs[0].grad.tolist()]
    outputs = function(*inputs, **keywords)
    return [y.tolist() for y in (outputs if isinstance(outputs, tuple) else [outputs])]


if __name__ == "__main__":
    pipe, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):
        pickle.dump(answer(*pickle.load(sys.stdin.buffer)), pipe)
        pipe.flush()
