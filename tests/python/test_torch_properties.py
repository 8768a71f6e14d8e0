"""Drawn tensors give torchvision's result or a clear error, in the functions and the drop-in."""

import functools

import numpy as np
import pytest
import roikit.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import corners, features
from torchvision import ops

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
REALS = st.sampled_from([torch.float32, torch.float32, torch.float16, torch.bfloat16])
SIDES, BINS, SEEDS = st.integers(1, 12), st.integers(1, 3), st.integers(0, 99)
SELDOM = st.sampled_from([False, False, False, True])


def shifted(x):
    return torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape)


ARRANGEMENTS = [
    lambda x: x,
    lambda x: x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x,
    lambda x: x.transpose(0, -1).contiguous().transpose(0, -1),
    lambda x: torch.stack([x, x], -1)[..., 0],
    lambda x: x[:1].expand(x.shape) if x.ndim == 4 else x,
    shifted,
]


@st.composite
def tensor(draw, array, dtype, device):
    x = draw(st.sampled_from(ARRANGEMENTS))(torch.tensor(array).to(device, dtype))
    return x.requires_grad_(dtype.is_floating_point and draw(SELDOM))


@st.composite
def pooling(draw, device):
    name = draw(st.sampled_from(["roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"]))
    images, count, bins = draw(BINS), draw(st.integers(0, 6)), draw(BINS)
    # In a position-sensitive operator, torchvision's gradient is right for square bins only.
    size = (bins, bins if name.startswith("ps") else draw(BINS))
    channels = draw(st.integers(1, 20)) * (bins * bins if name.startswith("ps") else 1)
    scale, dtype = draw(st.sampled_from([1.0, 0.5, 0.3, 0.0625])), draw(REALS)
    boxes = np.column_stack([np.arange(count) % images, corners(count, 14 / scale, draw(SEEDS))])
    x = features(images, channels + draw(SELDOM), draw(SIDES), draw(SIDES))
    box_type = draw(st.sampled_from([dtype, dtype, dtype, torch.float32, torch.int32]))
    more = [draw(st.integers(-1, 3))] if name.endswith("align") else []
    more += [draw(st.booleans())] if name == "roi_align" else []
    if box_type == torch.int32:
        boxes[:, 3:] += 2  # so that none is left with no size
    inputs = [draw(tensor(x, dtype, device)), draw(tensor(boxes, box_type, device))]
    return name, inputs, [size, scale, *more]


@st.composite
def suppression(draw, device):
    count, dtype = draw(st.integers(0, 60)), draw(REALS)
    box_type = draw(st.sampled_from([dtype, dtype, dtype, torch.int64]))
    values = np.random.default_rng(draw(SEEDS)).permutation(count + draw(SELDOM)) / 64
    inputs = [
        draw(tensor(corners(count, 100, draw(SEEDS)).round(), box_type, device)),
        draw(tensor(values, dtype, device)),
    ]
    if draw(st.booleans()):
        id_type = draw(st.sampled_from([torch.int64, torch.uint8, torch.float32]))
        inputs.append(draw(tensor(np.arange(count) % 3, id_type, device)))
    threshold = draw(st.sampled_from([0.3, 0.5, 0.0, 1.0]))
    return "nms" if len(inputs) == 2 else "batched_nms", inputs, [threshold]


def cases(device):
    return st.one_of(pooling(device), suppression(device))


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        assert str(error)
        return error


def in_f32(name, inputs, settings):
    """torchvision's result for the same numbers. Its own f16 arithmetic rounds the coordinates."""
    # Its other way for batched_nms adds offsets to the boxes.
    theirs = ops.boxes._batched_nms_vanilla if name == "batched_nms" else getattr(ops, name)
    if name.endswith("nms") and len(inputs[0]) != len(inputs[1]):
        return ValueError("a box has no score")
    return outcome(theirs, *(x.detach().float() for x in inputs), *settings)


def assert_rounded(found, want, like):
    assert found.device == like.device
    assert found.dtype == (like.dtype if want.is_floating_point() else torch.int64)
    rounding = torch.finfo(found.dtype).eps if want.is_floating_point() else 0
    torch.testing.assert_close(found.to(want.dtype), want, rtol=max(rounding, 1e-5), atol=2e-5)


@DEVICES
@SEEDED
@given(data=st.data(), with_gradients=st.booleans())
def test_a_function_gives_torchvisions_result(device, data, with_gradients):
    name, inputs, settings = data.draw(cases(device))
    # On CUDA torchvision compares an IoU in f32, and roikit's functions everywhere as on the CPU.
    want = in_f32(name, [x.cpu() for x in inputs], settings)
    want = want if isinstance(want, Exception) else want.to(device)
    with torch.set_grad_enabled(with_gradients):
        found = outcome(getattr(roikit, name), *inputs, *settings)
    if with_gradients and inputs[1].requires_grad and not name.endswith("nms"):
        assert isinstance(want, Exception) or "requires a gradient" in str(found)
        assert isinstance(found, ValueError)
    elif isinstance(want, Exception):
        assert isinstance(found, ValueError), want
    else:
        assert not isinstance(found, Exception), found
        assert_rounded(found, want, inputs[0])


def with_gradients_of(function, inputs, settings):
    y = function(*inputs, *settings)
    followed = [x for x in inputs if x.requires_grad] if y.requires_grad else []
    if not followed:
        return y, ()
    return y.detach(), torch.autograd.grad(y, followed, torch.ones_like(y), allow_unused=True)


@DEVICES
@SEEDED
@given(data=st.data(), with_gradients=st.booleans())
def test_the_drop_in_gives_torchvisions_result(device, data, with_gradients):
    name, inputs, settings = data.draw(cases(device))
    call = functools.partial(outcome, with_gradients_of, getattr(ops, name), inputs, settings)
    with torch.set_grad_enabled(with_gradients):
        want = call()
        roikit.torch.stats(reset=True)
        with roikit.torch.enable():
            found = call()
    if isinstance(want, Exception):
        # roikit has types that torchvision lacks. With those the answer must still be right.
        if not isinstance(found, Exception) and name != "batched_nms":
            assert_rounded(found[0], in_f32(name, inputs, settings), inputs[0])
        return
    assert not isinstance(found, Exception), found
    served = roikit.torch.stats().served
    assert served or not len(want[0]), roikit.torch.stats()
    if served and not name.endswith("nms"):
        assert_rounded(found[0], in_f32(name, inputs, settings), inputs[0])
    else:
        assert torch.equal(found[0], want[0])
    if found[1] and inputs[0].requires_grad:
        # torchvision sums a gradient in its own type, so it too is asked in f32.
        wide = [inputs[0].detach().float().requires_grad_(), inputs[1].detach().float()]
        [gradient] = with_gradients_of(getattr(ops, name), wide, settings)[1]
        assert_rounded(found[1][0], gradient, inputs[0])
    assert [x is None for x in found[1]] == [x is None for x in want[1]]
