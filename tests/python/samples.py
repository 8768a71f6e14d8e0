"""Seeded inputs that the tests of the Python package share."""

import numpy as np
import torch


def features(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape or (2, 18, 20, 24), dtype=np.float32)


def corners(count, extent=20, seed=1):
    random = np.random.default_rng(seed)
    start = random.uniform(-0.05, 0.7, (count, 2))
    return (np.hstack([start, start + random.uniform(0.05, 0.5, (count, 2))]) * extent).astype("f4")


def rois(count=9, images=2, extent=20):
    return np.column_stack([np.arange(count) * images // count, corners(count, extent)]).astype(
        "f4"
    )


def scores(*shape):
    return np.random.default_rng(2).random(shape, dtype=np.float32)


def tensors(*arrays, device="cpu"):
    return [torch.from_numpy(array).to(device) for array in arrays]


def assert_close(ours, theirs, atol=2e-5):
    np.testing.assert_allclose(
        np.asarray(ours), np.asarray(theirs), rtol=1e-5, atol=atol, strict=True
    )
