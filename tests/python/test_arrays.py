"""Arrays of each library, type and arrangement in memory."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import roikit
import torch
from samples import assert_close, features, rois, tensors

X, ROIS = features(), rois()
WANT = roikit.roi_align(X, ROIS, 3)


def misaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def channels_last(x):
    return x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)


ARRANGEMENTS = {
    "a slice": lambda x: np.concatenate([x, x], -1)[..., : x.shape[-1]],
    "every other": lambda x: x.repeat(2, 1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "Fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f4"),
    "misaligned": misaligned,
    "read-only": read_only,
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_any_strides_give_the_same_bits(arrange):
    assert np.array_equal(roikit.roi_align(arrange(X), arrange(ROIS), 3), WANT)


def test_torchs_views_give_the_same_bits():
    x, boxes = tensors(X, ROIS)
    negated = torch.complex(x, -x).conj().imag
    for view in (
        negated,
        x.mT.contiguous().mT,
        torch.cat([x, x], 1)[:, 18:],
        torch.nn.Parameter(x, False),
    ):
        assert np.array_equal(roikit.roi_align(view, boxes, 3), WANT)
    one = x[:1, :1].expand(2, 18, 20, 24)
    assert torch.equal(
        roikit.roi_align(one, boxes, 3), roikit.roi_align(one.contiguous(), boxes, 3)
    )


def test_channels_last_stays_so_unless_asked():
    y = roikit.roi_align(channels_last(X), ROIS, 3)
    assert y.transpose(0, 2, 3, 1).flags.c_contiguous
    assert np.array_equal(y, WANT)
    x, boxes = tensors(channels_last(X), ROIS)
    assert roikit.roi_align(x, boxes, 3).is_contiguous(memory_format=torch.channels_last)
    assert roikit.roi_align(x, boxes, 3, out_layout="ncsp").is_contiguous()


@pytest.mark.parametrize("arrange", [np.asarray, channels_last, read_only])
def test_dense_inputs_are_not_copied(arrange):
    x = arrange(features(2, 64, 100, 100))
    tracemalloc.start()
    roikit.roi_align(x, ROIS, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_the_same_type_comes_back(name):
    dtype = getattr(ml_dtypes if name == "bfloat16" else np, name)
    want = roikit.roi_align(X.astype(dtype).astype(np.float32), ROIS, 3).astype(dtype)
    y = roikit.roi_align(X.astype(dtype), ROIS, 3)
    assert y.dtype == dtype
    assert np.array_equal(y, want)
    y = roikit.roi_align(torch.from_numpy(X).to(getattr(torch, name)), ROIS, 3)
    assert y.dtype == getattr(torch, name)
    assert np.array_equal(y.double(), want.astype(np.float64))


def test_a_list_of_bf16_boxes_keeps_large_image_indices():
    x = torch.arange(300.0).view(300, 1, 1, 1)
    boxes = [torch.zeros(1, 4, dtype=torch.bfloat16)] * 300
    assert torch.equal(roikit.roi_pool(x, boxes, 1), x)


class Foreign:
    """Knows DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_any_dlpack_producer_goes_in(dtype):
    x, boxes = torch.from_numpy(X).to(dtype)[..., ::2], torch.from_numpy(ROIS)
    y = roikit.roi_align(Foreign(x), Foreign(boxes), 3, dialect="onnx")
    assert torch.equal(torch.from_dlpack(y), roikit.roi_align(x, boxes, 3, dialect="onnx"))


def test_another_librarys_tensors_come_back_as_its_own():
    import paddle

    y = roikit.roi_align(paddle.to_tensor(X), paddle.to_tensor(ROIS), 3)
    assert isinstance(y, paddle.Tensor)
    assert_close(y.numpy(), WANT)


class Unversioned(Foreign):
    """Knows a DLPack so old that it cannot flag an array as read-only."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_a_read_only_out_is_refused(wrap, tmp_path):
    node, path = roikit.Node("RoiAlign", "torchvision", output_size=3), tmp_path / "zeros.npy"
    np.save(path, np.zeros_like(WANT))
    for out in (np.load(path, "r"), read_only(np.zeros_like(WANT))):
        with pytest.raises((ValueError, TypeError), match="writable"):
            node(X, ROIS, out=wrap(out))
        assert not out.any()
    out = np.load(path, "r+")
    node(X, ROIS, out=wrap(out))
    assert np.array_equal(out, WANT)


def test_an_out_that_may_be_read_only_or_would_be_copied_is_refused():
    node = roikit.Node("Nms", "torchvision", iou_threshold=0.5)
    for count in (Unversioned(np.zeros(1, "i8")), [0]):
        with pytest.raises(ValueError, match="writable"):
            node(ROIS[:, 1:], ROIS[:, 1], out=[np.zeros(9, "i8"), count])


@pytest.mark.parametrize(
    "x",
    [torch.empty(2, 3, 4, 5, device="meta"), torch.ones(2, 3, 4, 5).to_sparse()],
    ids=["meta", "sparse"],
)
def test_a_tensor_with_no_memory_is_refused(x):
    with pytest.raises(TypeError, match="DLPack"):
        roikit.roi_align(x, ROIS, 3)


def test_a_large_numpy_output_starts_on_a_cache_line():
    for channels in range(64, 72):
        x = np.random.default_rng(0).random((1, channels, 40, 40), np.float32)
        for layout in ("ncsp", "nspc"):
            y = roikit.reorder(x, layout)
            assert y.ctypes.data % 64 == 0 and y.flags.writeable
            np.testing.assert_array_equal(y, x)
