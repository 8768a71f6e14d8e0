"""A tensor that PyTorch is following is followed through a function, or refused."""

import io

import pytest
import roikit
import torch
from calls import CALLS, POOL, ROIS, X, assert_same_results
from samples import tensors
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

GIVE_ONLY_INDICES = {"nms", "nms, onnx", "batched_nms", "match"}
MAPS_WITH_GRADIENTS = {
    "roi_align": 1,
    "roi_align_rotated": 1,
    "roi_pool": 1,
    "ps_roi_align": 1,
    "ps_roi_pool": 1,
    "multi_level_roi_align": 2,
    "deformable_attention": 2,
}


def test_every_function_is_tried():
    take_no_data = {
        "Descriptor",
        "Detections",
        "info",
        "operators",
        "set_num_threads",
        "synchronize",
    }
    assert {name.partition(",")[0] for name in CALLS} == set(roikit.__all__) - take_no_data


@pytest.mark.parametrize(
    "follow",
    [lambda x: x.requires_grad_(), lambda x: forward_ad.make_dual(x, torch.ones_like(x))],
    ids=["backward", "forward"],
)
@pytest.mark.parametrize("name", CALLS)
def test_no_inputs_gradient_is_dropped_silently(name, follow):
    function, arrays = CALLS[name]
    want = function(*tensors(*arrays))
    with forward_ad.dual_level():
        for i in range(len(arrays)):
            inputs = tensors(*arrays)
            inputs[i] = follow(inputs[i].float())
            if name in GIVE_ONLY_INDICES:
                assert_same_results(function(*inputs), want)
            elif inputs[i].requires_grad and i < MAPS_WITH_GRADIENTS.get(name.partition(",")[0], 0):
                y = function(*inputs)
                assert_same_results(y.detach(), want)
                # Each is linear in its map, or at least scales with it.
                [gradient] = torch.autograd.grad(y.sum(), inputs[i])
                inputs[i] = inputs[i].detach()
                without = function(*inputs[:i], inputs[i] * 0, *inputs[i + 1 :])
                share = (want - without).sum()
                torch.testing.assert_close(
                    (gradient * inputs[i]).sum(), share, rtol=1e-4, atol=1e-4
                )
            else:
                with pytest.raises(ValueError, match="requires a gradient"):
                    function(*inputs)


@pytest.mark.parametrize("name", CALLS)
def test_under_no_grad_any_input_may_require_a_gradient(name):
    function, arrays = CALLS[name]
    inputs = [x.requires_grad_(x.is_floating_point()) for x in tensors(*arrays)]
    with torch.no_grad():
        assert_same_results(function(*inputs), function(*arrays))


def test_a_gradient_is_seen_among_numpy_arrays_in_lists_and_in_out():
    boxes = torch.from_numpy(ROIS).requires_grad_()
    for call in (
        lambda: roikit.roi_align(X, boxes, 3),
        lambda: roikit.yolo_box_head(X, list(boxes[0, 1:]), 4),
        lambda: POOL(X, ROIS, out=torch.zeros(9, 18, 3, 3, requires_grad=True)),
    ):
        with pytest.raises(ValueError, match="requires a gradient"):
            call()


@pytest.mark.parametrize("name", CALLS)
def test_make_fx_records_the_right_graph_or_is_refused(name):
    function, arrays = CALLS[name]
    has_operator = name.partition(",")[0] in MAPS_WITH_GRADIENTS or name in GIVE_ONLY_INDICES
    if has_operator and name not in ("nms, onnx", "roi_align, a scale"):
        graph = make_fx(lambda inputs: function(*inputs))(tensors(*(0 * x for x in arrays)))
        assert_same_results(graph(tensors(*arrays)), function(*arrays))
        return
    with pytest.raises(ValueError, match="is being traced"):
        make_fx(lambda inputs: function(*inputs))(tensors(*arrays))


class Pool(torch.nn.Module):
    def forward(self, x):
        return POOL(x * 2, torch.from_numpy(ROIS)) + 1


TRANSFORMS = {
    "fake": lambda model, x: make_fx(model, tracing_mode="fake")(x),
    "symbolic": lambda model, x: make_fx(model, tracing_mode="symbolic")(x),
    "pre_dispatch": lambda model, x: make_fx(model, pre_dispatch=True)(x),
    "trace": lambda model, x: torch.onnx.export(model, (x,), io.BytesIO(), dynamo=False),
    "export": lambda model, x: torch.export.export(model, (x,), strict=False),
    "symbolic_trace": lambda model, x: torch.fx.symbolic_trace(model),
    "grad": lambda model, x: torch.func.grad(lambda x: model(x).sum())(x),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x,)),
    "vmap": lambda model, x: torch.func.vmap(model)(x[None]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_other_transforms_are_refused(transform):
    with pytest.raises((ValueError, TypeError), match=r"traced|gradient|DLPack"):
        transform(Pool(), torch.from_numpy(X))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", [0, 1])
def test_a_stand_in_with_no_memory_is_refused_and_so_is_a_view_of_it(start):
    def pool(x):
        return roikit.roi_align(x[start:], ROIS[:4], 3)

    for call in (torch.func.functionalize(pool), lambda x: pool(FakeTensorMode().from_tensor(x))):
        with pytest.raises((ValueError, TypeError), match=r"null pointer|DLPack"):
            call(torch.from_numpy(X))


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_function_calls_it_each_time():
    compiled = torch.compile(Pool(), backend="aot_eager")
    for x in tensors(X, -X):
        assert torch.equal(compiled(x), Pool()(x))


def test_a_mode_that_records_nothing_is_no_obstacle():
    with torch.device("cpu"):
        assert_same_results(POOL(*tensors(X, ROIS)), POOL(X, ROIS))
