"""Runs a call with and without the drop-in, and compares detections."""

import pytest
import roikit.torch
import torch

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
on_devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_a_gpu)])


def both(call, *served, fallbacks=()):
    """Its results with roikit and without. It must serve those, and decline just these."""
    theirs = call()
    roikit.torch.stats(reset=True)
    with roikit.torch.enable():
        ours = call()
    stats = roikit.torch.stats()
    assert set(stats.served) >= set(served), stats
    assert {name for name, _ in stats.fallbacks} == set(fallbacks), stats
    return ours, theirs


def waits_in(call):
    """How often the host waits for the GPU in a warmed-up call with roikit, whoever asks it to."""
    with roikit.torch.enable():
        call()
        with torch.profiler.profile() as profile, torch.profiler.record_function("the call"):
            call()
    events = [one for one in profile.events() if one.device_type.name == "CPU"]
    # The profiler itself waits, after the call.
    [end] = (one.time_range.end for one in events if one.name == "the call")
    return sum("Synchronize" in one.name and one.time_range.start < end for one in events)


def order_of(ours, theirs, scores):
    """Where each of their rows lies among ours. Only rows whose scores all but tie may swap."""
    assert ours.shape == theirs.shape
    if len(ours) == 0:
        return torch.arange(0)
    order = torch.cdist(theirs.double(), ours.double()).argmin(1)
    torch.testing.assert_close(scores[order], scores, rtol=1e-4, atol=1e-6)
    return order


def assert_same_flags(ours, theirs, most_flipped=2e-5):
    """A pixel within rounding of the threshold may fall either way."""
    ours, theirs = torch.as_tensor(ours), torch.as_tensor(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert (ours != theirs).sum() <= most_flipped * ours.numel()
