"""`torch.ops.roikit`, and the functions that go through it."""

import io
import shutil
import subprocess
from pathlib import Path

import pytest
import roikit
import roikit.torch
import torch
from fresh import python
from samples import corners, features, rois, scores, tensors
from test_torch import assert_close, device  # noqa: F401
from torchvision import ops

ROOT = Path(__file__).parents[2]


def turned(boxes):
    return torch.cat([boxes[:, :1], boxes[:, 1:3] + 4, boxes[:, 3:] / 2, boxes[:, 1:2]], 1)


def pyramid(x, boxes):
    return roikit.multi_level_roi_align([x, x[..., ::2, ::2]], boxes, 3, [1, 0.5], 2, **LEVELS)


LEVELS = {"canonical_scale": 8, "canonical_level": 1}
FUNCTIONS = {
    "roi_align": lambda x, r: roikit.roi_align(x, r, (3, 2), 0.5, 2, True),
    "roi_align, a list": lambda x, r: roikit.roi_align(x, [r[:4, 1:], r[4:, 1:]], 3),
    "roi_align, onnx": lambda x, r: roikit.roi_align(x, r, 3, dialect="onnx", mode="avg"),
    "roi_pool": lambda x, r: roikit.roi_pool(x, r, (3, 2), 0.5),
    "ps_roi_align": lambda x, r: roikit.ps_roi_align(x, r, (3, 2), 0.5, 2),
    "ps_roi_pool": lambda x, r: roikit.ps_roi_pool(x, r, (3, 2)),
    "ps_roi_pool, a vote": lambda x, r: roikit.ps_roi_pool(x, r, 3, vote=True),
    "roi_align_rotated": lambda x, r: roikit.roi_align_rotated(x, turned(r), 3),
    "multi_level_roi_align": pyramid,
}


def with_gradient(function, x, boxes):
    y = function(x := x.detach().requires_grad_(), boxes)
    return y.detach(), torch.autograd.grad(y.square().sum(), x)[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_gradient_is_the_true_one(name):
    x, boxes = tensors(features()[..., :9, :8].astype("f8"), rois().astype("f8"))
    function = FUNCTIONS[name]
    assert torch.autograd.gradcheck(function, (x.requires_grad_(), boxes), fast_mode=True)
    in_f32 = with_gradient(function, x.float(), boxes.float())
    torch.testing.assert_close(
        in_f32, with_gradient(function, x, boxes), rtol=1e-4, atol=1e-4, check_dtype=False
    )
    assert_close(in_f32[0], function(x.detach().float(), boxes.float()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("name", ["roi_align", "roi_pool"])
def test_types_and_layouts_are_kept(name, dtype, device):  # noqa: F811
    x, boxes = tensors(features(), rois(), device=device)
    x = x.to(dtype, memory_format=torch.channels_last)
    want = with_gradient(FUNCTIONS[name], x.float().cpu(), boxes.cpu())
    with torch.autocast(device):
        y = FUNCTIONS[name](x.requires_grad_(), boxes)
    found = y.detach(), torch.autograd.grad(y, x, 2 * y.detach())[0]
    room = max(4 * torch.finfo(dtype).eps, 1e-5)
    for ours, theirs in zip(found, want, strict=True):
        assert ours.dtype == dtype
        assert ours.is_contiguous(memory_format=torch.channels_last)
        torch.testing.assert_close(ours.float().cpu(), theirs, rtol=room, atol=4 * room)


def test_rotated_boxes_at_no_angle_have_torchvisions_gradient(device):  # noqa: F811
    x, boxes = tensors(features(), rois(), device=device)
    centred = torch.cat([boxes[:, :1], ops.box_convert(boxes[:, 1:], "xyxy", "cxcywh")], 1)
    upright = torch.nn.functional.pad(centred, (0, 1))
    torch.testing.assert_close(
        with_gradient(lambda x, r: roikit.roi_align_rotated(x, r, 3, 0.5, 2), x, upright),
        with_gradient(lambda x, r: ops.roi_align(x, r, 3, 0.5, 2, True), x, boxes),
        rtol=1e-4,
        atol=1e-4,
    )


def operator_calls(device):  # noqa: F811
    x, boxes, values = tensors(features(), rois(), scores(9), device=device)
    x.requires_grad_()
    size, shape = "output_size=3", list(x.shape)
    last = x.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    pooled, places = torch.ops.roikit.roi_pool_with_argmax([x.detach(), boxes], size)
    levels = f"{size} sampling_ratio=2 scales=1,1"
    rotated = f"{size} dialect=mmcv spatial_scale=1"
    return {
        "roi_align": ([last, boxes], size, True),
        "roi_pool": ([x, boxes], size),
        "roi_pool_with_argmax": ([x, boxes], size),
        "ps_roi_align": ([x, boxes], size),
        "ps_roi_pool": ([x, boxes], size),
        "ps_roi_pool_like_torchvision": ([x, boxes], size),
        "roi_align_rotated": ([x, turned(boxes)], rotated),
        "multi_level_roi_align": ([boxes, x, last], levels),
        "roi_align_backward": ([pooled, boxes], size, True, shape),
        "roi_pool_backward": ([pooled, boxes, places], size, False, shape),
        "ps_roi_align_backward": ([pooled[:, :2], boxes], size, False, shape),
        "ps_roi_pool_backward": ([pooled[:, :2], boxes], size, False, shape),
        "roi_align_rotated_backward": ([pooled, turned(boxes)], rotated, False, shape),
        "multi_level_roi_align_backward": ([pooled, boxes], levels, False, 2 * shape),
        "nms": ([boxes[:, 1:], values], "iou_threshold=0.2"),
        "match": ([boxes[:3, 1:], boxes[:, 1:]], "high_threshold=0.5"),
    }


@pytest.mark.parametrize("name", operator_calls("cpu"))
def test_opcheck(name, device):  # noqa: F811
    torch.library.opcheck(getattr(torch.ops.roikit, name).default, operator_calls(device)[name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_compiles_into_one_graph_for_any_sizes(name):
    torch.compiler.reset()
    compiled = torch.compile(FUNCTIONS[name], backend="aot_eager", fullgraph=True, dynamic=True)
    for x, boxes in (tensors(features(), rois()), tensors(features()[..., 3:], rois()[:7])):
        assert_close(with_gradient(compiled, x, boxes), with_gradient(FUNCTIONS[name], x, boxes))


def test_inductor_runs_both_passes_and_follows_the_attributes(device):  # noqa: F811
    def pool(x, boxes, scale):
        return roikit.roi_align(x * 2, boxes, 3, scale) + 1

    x, boxes = tensors(features(), rois(), device=device)
    x = x.contiguous(memory_format=torch.channels_last)
    compiled = torch.compile(pool, fullgraph=True)
    for scale in (0.5, 0.25):
        found, want = (
            with_gradient(lambda x, r, f=f, s=scale: f(x, r, s), x, boxes) for f in (compiled, pool)
        )
        assert_close(found, want)


FIRST_USE_IS_COMPILED = """
import torch, roikit
pool = torch.compile(lambda *a: roikit.roi_align(*a, 2), backend="eager", fullgraph=True)
print(pool(torch.ones(1, 3, 8, 8), torch.tensor([[0.0, 1, 1, 5, 5]])).sum().item())
"""


def test_the_first_use_may_be_in_a_compiled_function():
    assert python(FIRST_USE_IS_COMPILED) == "12.0\n"


class Head(torch.nn.Module):
    def forward(self, x, boxes, values):
        kept = roikit.nms(boxes, values, 0.3)
        return roikit.roi_pool(x, [boxes[kept]], 2), roikit.match(boxes[:2], boxes, 0.5)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_saved_and_runs_on_other_sizes(strict):
    def inputs(count):
        return tuple(tensors(features(), corners(count), scores(count)))

    count = torch.export.Dim("count", min=4)
    program = torch.export.export(
        Head(), inputs(9), dynamic_shapes=(None, {0: count}, {0: count}), strict=strict
    )
    torch.export.save(program, file := io.BytesIO())
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    x, *others = inputs(30)
    found, want = (model(x.requires_grad_(), *others) for model in (loaded, Head()))
    assert_close(found, want)
    assert_close(*(torch.autograd.grad(y.sum(), x) for y, _ in (found, want)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_both_passes_can_be_captured_on_cuda(name):
    x, boxes = tensors(features(), rois(), device="cuda")
    want = with_gradient(FUNCTIONS[name], x, boxes)
    given, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = with_gradient(FUNCTIONS[name], given, boxes)
    given.copy_(x)
    graph.replay()
    torch.testing.assert_close(found, want, rtol=0, atol=0)


def test_what_has_no_gradient_is_refused():
    x, boxes = tensors(features(), rois())
    x.requires_grad_()
    with pytest.raises(ValueError, match="mode is max, which has no gradient"):
        roikit.roi_align(x, boxes, 3, dialect="onnx", mode="max")
    with pytest.raises(ValueError, match="boxes requires a gradient"):
        torch.ops.roikit.roi_align([x, boxes.clone().requires_grad_()], "output_size=3")
    [gradient] = torch.autograd.grad(
        roikit.roi_align(x, boxes, 3).square().sum(), x, create_graph=True
    )
    with pytest.raises(RuntimeError, match="differentiated again"):
        gradient.sum().backward()


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        (lambda x, r: [x], "output_size=3", "1 inputs were given"),
        (lambda x, r: [x, r], "output_size", "each must be name=value"),
        (lambda x, r: [x, r], "output_size=0", "output_size"),
        (lambda x, r: [x[:1], r], "output_size=3", "batch index"),
        (lambda x, r: [x.cfloat(), r], "output_size=3", "x: its type"),
        (lambda x, r: [x, r[:, 1:], r[:, 0] + 0.5], "dialect=onnx", "holds 0.5"),
    ],
)
def test_bad_input_is_named(inputs, attributes, message):
    with pytest.raises(RuntimeError, match=message):
        torch.ops.roikit.roi_align(inputs(*tensors(features(), rois())), attributes)


def test_a_function_refuses_alike_with_and_without_a_gradient():
    x, boxes = tensors(features()[:1], rois())
    for given in (x, x.clone().requires_grad_()):
        with pytest.raises(ValueError, match="batch index"):
            roikit.roi_align(given, boxes, 3)


def test_a_result_is_an_ordinary_tensor():
    x, boxes, values = tensors(features(), rois(), scores(9))
    for y in (
        roikit.roi_align(x, boxes, 3),
        roikit.nms(boxes[:, 1:], values, 0.1),
        torch.ops.roikit.roi_align([x, boxes], "output_size=3")[0],
    ):
        assert y.resize_(10**6).fill_(1).sum() == 10**6


def test_writing_to_out_is_seen_by_autograd():
    x, boxes = tensors(features(), rois())
    node = roikit.Node("RoiAlign", "torchvision", output_size=3)
    y = node(x, boxes)
    loss = (y * torch.ones_like(y, requires_grad=True)).sum()
    node(-x, boxes, out=y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert_close(node(x, boxes, out=torch.empty_like(y)), -y)


@pytest.mark.skipif(not shutil.which("c++"), reason="no compiler")
def test_the_declared_interface_is_that_of_torchs_headers():
    headers = Path(torch.__file__).parent / "include"
    assert (headers / "torch/csrc/stable/c/shim.h").exists()
    source = ROOT / "plugins" / "torch" / "abi_check.cpp"
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}", "-isystem", headers, source]
    subprocess.run(command, check=True)
