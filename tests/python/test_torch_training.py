"""Training through the drop-in, and the mechanism that serves Python functions."""

import functools
from pathlib import Path

import pytest
import roikit.torch
import torch
import training
from peers.drawn_shapes import drawn_shapes
from roikit._torch import tally
from roikit._torch.serving import Entry, Served
from samples import corners, features, rois, tensors
from test_torch import POOLS, assert_close, device, serving  # noqa: F401
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection._utils import Matcher, SSDMatcher
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.rpn import RegionProposalNetwork


@pytest.fixture
def determinism():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def gradient_of(name, x, boxes):
    y = getattr(ops, name)(x := x.detach().requires_grad_(), boxes, 3)
    return torch.autograd.grad(y.square().sum(), x)[0]


@pytest.mark.parametrize("name", POOLS)
def test_a_large_channels_last_map_has_torchvisions_gradient(name, device):  # noqa: F811
    side = 90 if device == "cpu" else 500
    x, boxes = tensors(features(2, 18, side, side), rois(), device=device)
    boxes[::2, 3:] = side + 5  # where ps_roi_pool's two passes disagree
    boxes[::2, 1:3] = side - 9
    want = gradient_of(name, x, boxes)
    with serving(name, f"{name}_backward"):
        found = gradient_of(name, x.contiguous(memory_format=torch.channels_last), boxes)
    torch.testing.assert_close(found, want, rtol=1e-4, atol=1e-4)
    assert found.is_contiguous(memory_format=torch.channels_last) != name.startswith("ps")


@pytest.mark.parametrize("name", POOLS)
def test_gradients_are_the_same_bits_under_determinism(name, device, determinism):  # noqa: F811
    x, boxes = tensors(features(), rois().repeat(50, 0), device=device)
    want = gradient_of(name, x.cpu(), boxes.cpu())
    with serving(name, f"{name}_backward"):
        first, *others = (gradient_of(name, x, boxes) for _ in range(5))
    assert all(torch.equal(first, other) for other in others)
    torch.testing.assert_close(first.cpu(), want, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", POOLS)
def test_the_two_passes_may_be_on_either_side_of_the_switch(name):
    x, boxes = tensors(features(), rois())
    want = gradient_of(name, x, boxes)
    with serving(name):
        y = getattr(ops, name)(x.requires_grad_(), boxes, 3)
    assert_close(torch.autograd.grad(y.square().sum(), x)[0], want)


@pytest.mark.parametrize("boxes", [9, 900])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_roi_pool_is_served_with_no_gradient(mode, boxes):
    x, given = tensors(features(), rois().repeat(boxes // 9, 0))
    want = POOLS["roi_pool"](x, given)
    with serving("roi_pool"), mode():
        assert_close(POOLS["roi_pool"](x.requires_grad_(), given), want)


def test_torchvisions_own_error_comes_through():
    x, boxes = tensors(features(), rois())
    with (
        serving(fallbacks=["ps_roi_pool"]),
        pytest.raises(RuntimeError, match="multiple of pooling"),
    ):
        ops.ps_roi_pool(x, boxes, 5)


MATCHERS = [Matcher(0.7, 0.3, True), Matcher(0.5, 0.5), Matcher(0.5, 0.25, True), SSDMatcher(0.5)]


@pytest.mark.parametrize("matcher", MATCHERS)
@pytest.mark.parametrize("seed", range(4))
def test_match_has_torchvisions_ties_and_rescues(matcher, seed, device):  # noqa: F811
    truths, anchors = tensors(corners(12, 20, seed).round(), corners(1500, 20, seed + 9).round())
    if seed == 1:
        truths[5] += 100  # it touches nothing
    if seed == 2:
        truths[3], anchors[700] = 4, 6  # their IoU is NaN
    given = (matcher.high_threshold, matcher.low_threshold, matcher.allow_low_quality_matches)
    ssd = isinstance(matcher, SSDMatcher)
    found = roikit.match(truths.to(device), anchors.to(device), *given, ssd=ssd)
    assert torch.equal(found.cpu(), matcher(ops.box_iou(truths, anchors)))


SMALL = {"weights_backbone": None, "num_classes": 3, "min_size": 96, "max_size": 96}
POOLED = ["MultiScaleRoIAlign", "MultiScaleRoIAlign_backward"]
DETECTORS = {
    "fasterrcnn_mobilenet_v3_large_fpn": (SMALL, ["anchors", "proposals", "match", *POOLED]),
    "retinanet_resnet50_fpn": (SMALL, ["anchors", "match"]),
    "ssdlite320_mobilenet_v3_large": (
        {"weights_backbone": None, "num_classes": 3},
        ["anchors", "match"],
    ),
}


@pytest.mark.parametrize("name", DETECTORS)
def test_a_stock_detector_has_the_same_losses_and_no_fallback(name):
    arguments, served = DETECTORS[name]
    torch.manual_seed(0)
    model = getattr(detection, name)(**arguments)
    pictures, targets = drawn_shapes(2, 96, 96, 3, 0)

    def losses():
        torch.manual_seed(0)
        found = model(pictures, targets)
        sum(found.values()).backward()
        return found

    want = losses()
    with serving("resize_boxes", *served):
        torch.testing.assert_close(losses(), want, rtol=1e-4, atol=1e-5)


def test_a_matcher_of_the_users_own_still_runs():
    class Never(Matcher):
        def __call__(self, matrix):
            return torch.full(matrix.shape[1:], -1)

    network = RegionProposalNetwork(None, None, 0.7, 0.3, 256, 0.5, {}, {}, 0.7)
    network.proposal_matcher = Never(0.5, 0.5)
    [boxes] = tensors(corners(5))
    with serving("box_iou", fallbacks=["match"]):
        [labels], _ = network.assign_targets_to_anchors([boxes], [{"boxes": boxes}])
    assert not labels.any()


class Pyramid(torch.nn.Module):
    out_channels = 16

    def __init__(self):
        super().__init__()
        self.first = torch.nn.Conv2d(3, 16, 4, 4)
        self.second = torch.nn.Conv2d(16, 16, 3, 2, 1)

    def forward(self, x):
        fine = self.first(x).relu()
        return {"0": fine, "1": self.second(fine).relu()}


def small_mask_rcnn():
    torch.manual_seed(0)
    levels = functools.partial(ops.MultiScaleRoIAlign, ["0", "1"], canonical_scale=80)
    return detection.MaskRCNN(
        Pyramid(),
        min_size=64,
        max_size=64,
        rpn_anchor_generator=AnchorGenerator(((12,), (24,)), ((0.5, 1.0, 2.0),) * 2),
        rpn_post_nms_top_n_train=64,
        rpn_post_nms_top_n_test=32,
        box_roi_pool=levels(5, 2),
        box_head=detection.faster_rcnn.TwoMLPHead(16 * 25, 64),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(64, 3),
        mask_roi_pool=levels(7, 2),
        mask_head=MaskRCNNHeads(16, (16,), 1),
        mask_predictor=MaskRCNNPredictor(16, 16, 3),
    )


def train(device):  # noqa: F811
    model = small_mask_rcnn().to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.02, 0.9)
    losses = []
    for step in range(50):
        loss = sum(model(*drawn_shapes(2, 64, 64, 2, step, device)).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses).cpu(), list(model.parameters())


def test_mask_rcnn_trains_alike_and_with_roikit_to_the_same_bits(device):  # noqa: F811
    want, _ = train(device)
    roikit.torch.stats(reset=True)
    with roikit.torch.enable():
        (found, weights), again = train(device), train(device)
    served, fallbacks = roikit.torch.stats()
    assert not fallbacks
    assert (served["match"], served["MultiScaleRoIAlign_backward"]) == (400, 200)
    torch.testing.assert_close(found[:3], want[:3], rtol=1e-3, atol=0)
    assert found[-10:].mean() < 0.6 * found[0]
    torch.testing.assert_close(found[-10:].mean(), want[-10:].mean(), rtol=0.15, atol=0)
    if device == "cpu":  # a GPU's other layers add in any order
        torch.testing.assert_close((found, weights), again, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_detector_has_no_more_frames_than_without():
    model, (pictures, _) = small_mask_rcnn().eval(), drawn_shapes(1, 64, 64, 2, 0)

    def frames():
        torch.compiler.reset()
        torch._dynamo.utils.counters.clear()
        with torch.no_grad():
            torch.compile(model, backend="eager")(pictures)
        return torch._dynamo.utils.counters["frames"]["total"]

    model(pictures)  # which settles its scales
    want = frames()
    with roikit.torch.enable():
        assert 0 < frames() <= want


def doubled(x, factor=2):
    """A function to serve."""
    return x * factor


HELD_BY_NAME = doubled


def served_by(replacement, parameters="x factor"):
    probe = (torch.ones(1), 2)
    return Served(Entry("doubled", f"{__name__}:doubled", parameters, replacement, lambda: probe))


def test_a_function_is_served_under_any_name_and_restored():
    code, seen = doubled.__code__, []
    served = served_by(lambda x, factor: seen.append(factor) or x * factor)
    served.switch(True)
    assert HELD_BY_NAME(torch.ones(1), factor=5) == 5
    served.switch(False)
    assert seen == [2, 5], "the probe comes first"
    assert doubled.__code__ is code


def test_a_replacement_steps_aside_if_it_disagrees_or_the_signature_is_new():
    served = served_by(lambda x, factor: x + 7)
    roikit.torch.stats(reset=True)
    served.switch(True)
    assert doubled(torch.ones(1)) == 2
    served.switch(False)
    [(name, reason)] = roikit.torch.stats().fallbacks
    assert name == "doubled"
    assert "differs from it on a probe" in reason
    with pytest.raises(tally.DeclinedError, match="signature"):
        served_by(None, "x")


@pytest.mark.parametrize("name", training.WORKLOADS)
def test_the_benchmark_reads_its_own_workloads(name):
    path = Path(training.__file__).parent / "workloads" / f"{name}.json"
    with roikit.torch.enable():
        assert [*training.poolings(path, "cpu")]
