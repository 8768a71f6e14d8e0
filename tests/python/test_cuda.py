"""The functions on CUDA arrays."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import roikit
import torch
import torchvision
from fresh import python
from samples import assert_close, corners, features, rois, scores, tensors

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
X, ROIS = features(), rois()
WANT = roikit.roi_align(X, ROIS, 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_tensors_of_each_type_and_arrangement(dtype):
    x, boxes = tensors(X, ROIS, device="cuda")
    want = roikit.roi_align(x.to(dtype).cpu(), ROIS, 3, dialect="onnx")
    for given in (x, x.contiguous(memory_format=torch.channels_last), x.mT.contiguous().mT):
        y = roikit.roi_align(given.to(dtype), boxes, 3, dialect="onnx")
        torch.testing.assert_close(
            y.cpu().float(), want.float(), rtol=max(torch.finfo(dtype).eps, 1e-5), atol=1e-5
        )
        assert (y.dtype, y.is_cuda) == (dtype, True)


def test_work_is_ordered_on_the_current_stream():
    x, boxes = tensors(X, ROIS, device="cuda")
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        late.copy_(x)
        assert_close(roikit.roi_align(late, boxes, 3).cpu(), WANT)


def test_a_call_can_be_captured():
    x, boxes, values = tensors(0 * X, ROIS, scores(9), device="cuda")
    nms, graph = roikit.Node("Nms", "torchvision", iou_threshold=0.1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, (kept, count) = roikit.roi_align(x, boxes, 3), nms(boxes[:, 1:], values)
    x.copy_(torch.from_numpy(X))
    graph.replay()
    assert_close(y.cpu(), WANT)
    assert_close(kept[:count].cpu(), roikit.nms(ROIS[:, 1:], scores(9), 0.1))


def test_settings_may_be_anywhere_but_boxes_may_not():
    boxes, values = corners(50)[None], scores(1, 3, 50)
    ours = roikit.nms(*tensors(boxes, values, np.float32([0.4]), device="cuda"), dialect="onnx")
    assert_close(ours.cpu(), roikit.nms(boxes, values, 0.4, dialect="onnx"))
    priors = roikit.prior_box((3, 4), (100, 200), min_size=20, like=torch.zeros(1, device="cuda"))
    assert priors.is_cuda
    with pytest.raises(ValueError, match="rois: it is on cpu; must be on cuda"):
        roikit.roi_align(torch.from_numpy(X).cuda(), ROIS, 3)


def test_a_bad_batch_index_is_reported_later():
    y = roikit.roi_align(*tensors(X[:1], ROIS, device="cuda"), 3)
    with pytest.raises(ValueError, match="index"):
        roikit.synchronize(y)
    assert y[-1].isnan().all()
    assert not y[0].isnan().any()


def test_two_threads_on_two_streams_share_no_wait_and_no_error():
    x, boxes, ranks = tensors(X, ROIS, scores(9), device="cuda")
    good, slow_stream, quick_stream = (
        boxes[:, 1:].contiguous(),
        torch.cuda.Stream(),
        torch.cuda.Stream(),
    )
    # Loading a kernel waits for the whole GPU, so each is loaded first.
    roikit.roi_align(x[:1], boxes[:1], 3), roikit.nms(good, ranks, 0.1), torch.cuda._sleep(1)
    is_ready, is_waiting = threading.Event(), threading.Event()

    def slow():
        with torch.cuda.stream(slow_stream):
            roikit.roi_align(x, boxes, 3)
            is_ready.wait()
            torch.cuda._sleep(4_000_000_000)
            y = roikit.roi_align(x[:1], boxes, 3)
            is_waiting.set()
            with pytest.raises(ValueError, match="batch index"):
                roikit.synchronize(y)

    def quick():
        with torch.cuda.stream(quick_stream):
            roikit.roi_align(x, boxes, 3), roikit.nms(good, ranks, 0.1)
            is_ready.set()
            is_waiting.wait()
            for _ in range(20):
                y, kept = roikit.roi_align(x, boxes, 3), roikit.nms(good, ranks, 0.1)
                roikit.synchronize(y)
            overlapped = not slow_stream.query()
            slow_stream.synchronize()
            roikit.synchronize(y)
            return overlapped, y.cpu(), kept.cpu()

    with ThreadPoolExecutor(2) as pool:
        waited, (overlapped, y, kept) = pool.submit(slow), pool.submit(quick).result()
        waited.result()
    assert overlapped
    assert_close(y, WANT)
    assert_close(kept, roikit.nms(ROIS[:, 1:], scores(9), 0.1))


def test_the_next_call_raises_a_bad_batch_index():
    x, boxes = tensors(X, ROIS, device="cuda")
    roikit.roi_align(x[:1], boxes, 3)
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match="batch index"):
        roikit.roi_align(x, boxes, 3)
    assert_close(roikit.roi_align(x, boxes, 3).cpu(), WANT)


def test_the_drop_in_gives_nan_for_a_bad_batch_index_and_then_raises():
    x, boxes = tensors(X, ROIS, device="cuda")
    with roikit.torch.enable():
        assert torchvision.ops.roi_align(x[:1], boxes, 3)[-1].isnan().all()
        with pytest.raises(ValueError, match="batch index"):
            torchvision.ops.roi_align(x, boxes, 3)


def test_a_graph_runs_on_the_gpu():
    node = roikit.Node("RoiAlign", "torchvision", output_size=3)
    for device in ("cuda", "cpu"):
        graph = roikit.Graph().input("x", X.shape, device=device).input("rois", ROIS.shape)
        graph.node("y", node, ["x", "rois"], device="cuda").output("y", device=device)
        y = graph.compile()(torch.from_numpy(X).to(device), ROIS)["y"]
        assert y.device.type == device
        assert_close(y.cpu(), WANT)


NO_CODE = """
import contextlib, torch, torchvision, roikit.torch
x, rois = torch.ones(1, 2, 8, 8).cuda(), torch.tensor([[0.0, 1, 1, 5, 5]]).cuda()
with roikit.torch.enable(), contextlib.suppress(RuntimeError):  # torchvision has no code either
    torchvision.ops.roi_align(x, rois, 2)
print(roikit.torch.stats())
"""


def test_the_drop_in_leaves_a_gpu_that_it_has_no_code_for_to_torchvision():
    # The first hides the machine code, and the second the PTX that a build may have.
    stats = python(NO_CODE, CUDA_FORCE_PTX_JIT="1", CUDA_DISABLE_PTX_JIT="1")
    assert "served={}" in stats
    assert "no code for the GPU" in stats


def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        y = roikit.roi_align(cupy.asarray(X, "f8", "F"), cupy.asarray(ROIS), 3)
        assert_close(y.get(), WANT.astype("f8"))


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    for device in (jax.devices("gpu")[0], jax.devices("cpu")[0]):
        y = roikit.roi_align(
            jax.device_put(X, device),
            jax.device_put(ROIS, device),
            3,
            aligned=False,
            dialect="onnx",
        )
        assert y.device == device
        assert_close(y, WANT)
