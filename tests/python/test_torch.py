"""torchvision's operators and models, with and without roikit, on each device."""

import contextlib
import io

import onnx
import pytest
import roikit.torch
import torch
from samples import corners, features, rois, scores, tensors
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torchvision import ops

POOLS = {
    "roi_align": lambda x, r: ops.roi_align(x, r, (3, 2), 0.5, 2, True),
    "roi_pool": lambda x, r: ops.roi_pool(x, r, (3, 2), 0.5),
    "ps_roi_align": lambda x, r: ops.ps_roi_align(x, r, (3, 2), 0.5, 2),
    "ps_roi_pool": lambda x, r: ops.ps_roi_pool(x, r, (3, 2), 0.5),
}


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """On CUDA, everything runs on a stream other than the default."""
    if request.param == "cpu":
        yield "cpu"
        return
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    with torch.cuda.stream(torch.cuda.Stream()), torch.backends.cudnn.flags(allow_tf32=False):
        yield "cuda"


@contextlib.contextmanager
def serving(*served, fallbacks=()):
    roikit.torch.stats(reset=True)
    with roikit.torch.enable():
        yield
    stats = roikit.torch.stats()
    assert set(stats.served) == set(served), stats
    assert {name for name, _ in stats.fallbacks} == set(fallbacks), stats


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=2e-5)


class Head(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = ops.MultiScaleRoIAlign(["0", "1"], 3, 2)

    def forward(
        self, fine: torch.Tensor, coarse: torch.Tensor, boxes: torch.Tensor, values: torch.Tensor
    ):
        kept = ops.batched_nms(boxes, values, (values * 1000).long() % 3, 0.5)
        return self.pool({"0": fine, "1": coarse}, [boxes[kept]], [(256, 256)])


def head_inputs(device="cpu", boxes=1100):
    arrays = features(1, 4, 64, 64), features(1, 4, 32, 32), corners(boxes, 256) + 20, scores(boxes)
    return tensors(*arrays, device=device)


@pytest.mark.parametrize("name", POOLS)
def test_pooling_matches_and_is_contiguous(name, device):
    x, boxes = tensors(features(), rois(), device=device)
    want = POOLS[name](x, boxes)
    with serving(name):
        for given in (x, x.contiguous(memory_format=torch.channels_last), x.mT.contiguous().mT):
            y = POOLS[name](given, boxes)
            assert y.is_contiguous()
            assert_close(y, want)
        assert POOLS[name](x, boxes[:0]).shape == (0, *want.shape[1:])


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", POOLS)
def test_gradients_match(name, compiled, device):
    x, boxes = tensors(features(), rois(), device=device)

    def gradient(function):
        return torch.autograd.grad(function(x.requires_grad_(), boxes).square().sum(), x)

    want = gradient(POOLS[name])
    torch.compiler.reset()
    with serving(name, f"{name}_backward"):
        function = torch.compile(POOLS[name], backend="aot_eager", fullgraph=True)
        assert_close(gradient(function if compiled else POOLS[name]), want)


def test_the_raw_operator_keeps_its_second_output():
    arguments = (*tensors(features(), rois()), 0.5, 3, 2)
    for name, more in (("roi_pool", ()), ("ps_roi_pool", ()), ("ps_roi_align", (2,))):
        want = getattr(torch.ops.torchvision, name)(*arguments, *more)
        with serving(name):
            assert_close(getattr(torch.ops.torchvision, name)(*arguments, *more), want)


@pytest.mark.parametrize("name", POOLS)
def test_only_the_boxes_may_require_a_gradient(name, device):
    x, boxes = tensors(features(), rois(), device=device)
    want = POOLS[name](x, boxes)
    with serving(name, f"{name}_backward"):
        for _ in range(20):
            y = POOLS[name](x, boxes.requires_grad_())
            y.sum().backward()
            assert_close(y, want)
            assert boxes.grad is None


@pytest.mark.parametrize("level", [0, 1])
def test_the_pyramid_treats_a_tangent_as_torchvision_does(level):
    def tangent():
        inputs = head_inputs(boxes=50)
        with forward_ad.dual_level():
            inputs[level] = forward_ad.make_dual(inputs[level], inputs[level])
            try:
                return forward_ad.unpack_dual(Head()(*inputs)).tangent
            except RuntimeError as error:
                return str(error)

    want = tangent()
    roikit.torch.stats(reset=True)
    with roikit.torch.enable():
        assert tangent() == want
    assert "nms" in roikit.torch.stats().served
    assert "MultiScaleRoIAlign" not in roikit.torch.stats().served


def test_the_largest_pixel_is_found_among_nans(device):
    x = torch.tensor([7, torch.nan, 1, 3], device=device).repeat(1, 16, 1, 1)
    with serving("roi_pool"):
        for given in (x, x.contiguous(memory_format=torch.channels_last)):
            assert (ops.roi_pool(given, x.new_tensor([[0, 0, 0, 3, 0]]), 1) == 7).all()


def test_suppression_matches(device):
    count = 1100 if device == "cpu" else 26000
    boxes, values = tensors(
        corners(count), scores(count).argsort().argsort().astype("f4"), device=device
    )
    groups = torch.arange(count, device=device) % 5
    want = ops.nms(boxes, values, 0.5), ops.batched_nms(boxes, values, groups, 0.5)
    with serving("nms", "batched_nms"):
        assert_close(
            (ops.nms(boxes, values, 0.5), ops.batched_nms(boxes, values, groups, 0.5)), want
        )


def test_the_pyramid_matches_and_keeps_its_gradient(device):
    inputs = head_inputs(device, 500)
    want = Head()(*inputs)
    with serving("nms", "MultiScaleRoIAlign"):
        assert_close(Head()(*inputs), want)
    inputs[0].requires_grad_()
    want = torch.autograd.grad(Head()(*inputs).sum(), inputs[0])
    with serving("nms", "MultiScaleRoIAlign", "MultiScaleRoIAlign_backward"):
        assert_close(torch.autograd.grad(Head()(*inputs).sum(), inputs[0]), want)


def test_autocast_gives_the_same_type(device):
    x, boxes = tensors(features(), rois(), device=device)
    x = x.to(torch.get_autocast_dtype(device))
    with torch.autocast(device):
        want = POOLS["roi_align"](x, boxes)
        with serving("roi_align"):
            torch.testing.assert_close(POOLS["roi_align"](x, boxes), want)


def test_what_roikit_cannot_serve_goes_to_torchvision():
    x, boxes, values = tensors(features(), rois(), scores(9))
    want = POOLS["roi_align"](x.double(), boxes.double()), ops.nms(boxes[:, 1:], values, -1)
    with serving(fallbacks=["roi_align", "nms"]):
        assert torch.equal(POOLS["roi_align"](x.double(), boxes.double()), want[0])
        assert torch.equal(ops.nms(boxes[:, 1:], values, -1), want[1])


@pytest.mark.parametrize("with_gradient", [False, True])
def test_a_bad_batch_index_is_an_error(with_gradient):
    x, boxes = tensors(features()[:1], rois())
    for given in (boxes, [boxes[:, 1:]] * 2):
        with serving(), pytest.raises(ValueError, match=r"RoiAlign \(torchvision\).*index"):
            POOLS["roi_align"](x.requires_grad_(with_gradient), given)


def test_leaving_the_block_restores_what_was_before():
    with roikit.torch.enable():
        with roikit.torch.enable():
            pass
        assert roikit.torch.is_enabled()
    assert not is_served()


def is_served():
    roikit.torch.stats(reset=True)
    Head()(*head_inputs(boxes=20))
    served, fallbacks = roikit.torch.stats()
    assert not fallbacks and bool(served) == roikit.torch.is_enabled()
    return bool(served)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_blocks_may_end_in_any_order_as_those_of_threads_do(order):
    blocks = [contextlib.ExitStack(), contextlib.ExitStack()]
    for block in blocks:
        block.enter_context(roikit.torch.enable())
    for i in order:
        assert is_served()
        blocks[i].close()
    assert not is_served()


def test_enable_lasts_until_disable_which_ends_every_block():
    roikit.torch.enable()
    with roikit.torch.enable():
        pass
    assert is_served()
    with roikit.torch.enable():
        roikit.torch.disable()
        assert not is_served()
        roikit.torch.enable()
    assert is_served()
    roikit.torch.disable()
    assert not is_served()


@pytest.mark.parametrize("name", POOLS)
def test_make_fx_records_the_operator(name):
    x, boxes = tensors(features(), rois())
    want = POOLS[name](-x, boxes)
    with serving(name):
        assert_close(make_fx(POOLS[name])(x, boxes)(-x, boxes), want)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "record",
    [
        # Newer releases keep TorchScript only under these names.
        lambda model, inputs: torch.jit._script.script(model),
        lambda model, inputs: torch.jit._trace.trace(model, tuple(inputs), check_trace=False),
        lambda model, inputs: torch.compile(model, backend="aot_eager"),
    ],
    ids=["script", "trace", "compile"],
)
def test_a_recorded_model_matches_on_other_inputs(record):
    inputs = head_inputs(boxes=300)
    want = Head()(*inputs)
    roikit.torch.stats(reset=True)
    with roikit.torch.enable():
        assert_close(record(Head(), head_inputs(boxes=200))(*inputs), want)
    served, fallbacks = roikit.torch.stats()
    # A function that Dynamo gives up on runs as it would with no compiler.
    assert set(served) in ({"nms", "roi_align"}, {"nms", "MultiScaleRoIAlign"})
    assert not fallbacks


def test_inductor_runs_it(device):
    x, boxes = tensors(features(), rois(), device=device)
    want = POOLS["roi_align"](x, boxes)
    with serving("roi_align"):
        assert_close(torch.compile(POOLS["roi_align"], fullgraph=True)(x, boxes), want)


@pytest.mark.filterwarnings("ignore")
def test_onnx_export_writes_the_standard_operators():
    file = io.BytesIO()
    with serving("nms", "roi_align"):
        torch.onnx.export(Head(), tuple(head_inputs()), file, dynamo=False)
        program = torch.onnx.export(
            ops.RoIAlign(3, 0.5, 2).eval(), tuple(tensors(features(), rois())), verbose=False
        )
    text = onnx.printer.to_text(onnx.load_from_string(file.getvalue()))
    assert "RoiAlign" in text
    assert "NonMaxSuppression" in text
    assert "RoiAlign" in onnx.printer.to_text(program.model_proto)
