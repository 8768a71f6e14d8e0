"""Deformable attention against transformers and Ultralytics, as a function and as a drop-in."""

import importlib
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest
import roikit
import roikit.torch
import torch
import transformers
from fresh import python
from transformers.models.deformable_detr.modeling_deformable_detr import (
    MultiScaleDeformableAttention,
)
from transformers.models.rt_detr_v2.modeling_rt_detr_v2 import multi_scale_deformable_attention_v2

SHAPES, STARTS = [(9, 13), (5, 7), (1, 2)], [0, 117, 152]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
on_devices = pytest.mark.parametrize("device", DEVICES)


@pytest.fixture(autouse=True)
def _afresh():
    torch.manual_seed(0)
    roikit.torch.stats(reset=True)
    yield
    roikit.torch.disable()


def drawn(points=(3, 4), queries=37, channels=16, **kind):
    rows = (2, queries, 3, *points)
    tensors = (
        torch.randn(2, 154, 3, channels),
        torch.rand(*rows, 2) * 1.4 - 0.2,
        torch.rand(rows) / 4,
    )
    return [x.to(**kind).requires_grad_() for x in tensors]


def theirs(value, locations, weights):
    return MultiScaleDeformableAttention()(value, None, SHAPES, None, locations, weights, 64)


def ours(value, locations, weights):
    return roikit.deformable_attention(value, SHAPES, STARTS, locations, weights)


def with_gradients(function, inputs):
    y = function(*inputs)
    gradient = torch.arange(y.numel(), device=y.device).sin().view_as(y).to(y.dtype)
    return y, *torch.autograd.grad(y, inputs, gradient, materialize_grads=True)


def assert_close(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4, equal_nan=True)


def served():
    stats = roikit.torch.stats(reset=True)
    assert stats.fallbacks == {}
    return stats.served


@on_devices
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("channels", [5, 32])
def test_the_function_and_its_gradients(device, dtype, channels):
    inputs = drawn(channels=channels, device=device, dtype=dtype)
    wanted = with_gradients(theirs, inputs)
    assert_close(with_gradients(ours, inputs), wanted)
    with torch.no_grad():
        assert_close(ours(*inputs), wanted[0])


@on_devices
@pytest.mark.parametrize("method", ["default", "discrete"])
def test_the_rtdetr_dialect(device, method):
    inputs = drawn(points=(11,), device=device)

    def v2(value, locations, weights):
        return multi_scale_deformable_attention_v2(
            value, SHAPES, locations, weights, [3, 6, 2], method
        )

    def function(value, locations, weights):
        return roikit.deformable_attention(
            value, SHAPES, locations, weights, num_points_list=[3, 6, 2], method=method
        )

    wanted = with_gradients(v2, inputs)
    assert_close(with_gradients(function, inputs), wanted)
    with roikit.torch.enable():
        assert_close(with_gradients(v2, inputs), wanted)
    assert served() == {"deformable_attention": 1, "deformable_attention_backward": 1}


def test_numpy_arrays_and_the_tensorrt_dialect():
    inputs = drawn()
    value, locations, weights = (x.detach().numpy() for x in inputs)
    levels = np.int32(SHAPES), np.int32(STARTS)
    y = roikit.deformable_attention(
        value, *levels, locations.astype(np.float64), weights, dialect="tensorrt"
    )
    assert_close(torch.from_numpy(y), theirs(*inputs).view(2, 37, 3, 16))


def test_a_graph_runs_it():
    value, locations, weights = (x.detach() for x in drawn())
    inputs = [value, torch.tensor(SHAPES), torch.tensor(STARTS), locations, weights]
    node, graph = roikit.Node("DeformableAttention", "mmcv"), roikit.Graph()
    for name, x in zip(node.input_names, inputs, strict=True):
        graph.input(name, x)
    compiled = graph.node("y", node, node.input_names).output("y").compile()
    assert_close(compiled(*inputs)["y"], theirs(value, locations, weights))


@on_devices
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_types_are_rounded_once(device, dtype):
    inputs = drawn(device=device, dtype=dtype)
    y = ours(*inputs)
    torch.testing.assert_close(y, theirs(*(x.float() for x in inputs)).to(dtype))
    assert [x.dtype for x in with_gradients(ours, inputs)] == [dtype] * 4


def test_it_compiles_and_its_operators_keep_pytorchs_rules():
    inputs = drawn()
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_close(with_gradients(compiled, inputs), with_gradients(theirs, inputs))
    tensors = [inputs[0], torch.tensor(SHAPES), torch.tensor(STARTS), *inputs[1:]]
    torch.library.opcheck(torch.ops.roikit.deformable_attention.default, (tensors, "dialect=mmcv"))


@on_devices
def test_determinism_gives_the_same_bits(device):
    inputs = drawn(queries=3000, channels=32, device=device)
    usual = with_gradients(ours, inputs)
    torch.use_deterministic_algorithms(True)
    try:
        first, *others = (with_gradients(ours, inputs) for _ in range(4))
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(first, usual)
    torch.testing.assert_close(others, [first] * 3, rtol=0, atol=0)


@on_devices
def test_levels_that_do_not_fit_are_an_error(device):
    value, locations, weights = drawn(device=device)
    levels = [torch.tensor(x, device=device) for x in (SHAPES, [0, 117, 153])]
    with pytest.raises(ValueError, match=r"starts\[2\] is 153; must be in \[0, 152\]"):
        y = roikit.deformable_attention(value, *levels, locations, weights)
        assert y.isnan().all()
        roikit.synchronize(value)


@on_devices
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_drop_in_shows_a_diverged_run_as_its_engine_does(device, bad):
    value, locations, weights = (x.detach() for x in drawn(device=device))
    locations[0, 0, 0, 0, 0, 0] = bad
    locations[0, 1, 0], weights[0, 1, 0, 0, 0] = 7, bad
    wanted = theirs(value, locations, weights)
    assert wanted.isnan().any()
    with roikit.torch.enable():
        assert_close(theirs(value, locations, weights), wanted)
    assert served() == {"deformable_attention": 1}


@on_devices
def test_the_drop_in_under_autocast(device):
    value, locations, weights = drawn(device=device)
    with torch.autocast(device, torch.bfloat16):
        wanted = theirs(value.bfloat16(), locations, weights)
        with roikit.torch.enable():
            assert_close(theirs(value.bfloat16(), locations, weights), wanted)
    assert served() == {"deformable_attention": 1}


def test_every_copy_in_transformers_is_served():
    definition = re.compile(
        r"^(?:class|def) (MultiScaleDeformableAttention|multi_scale_deformable_attention\w*)\(",
        re.M,
    )
    copies = [
        getattr(
            importlib.import_module(f"transformers.models.{file.parent.name}.{file.stem}"), name
        )
        for file in Path(transformers.__file__).parent.glob("models/*/modeling_*.py")
        for name in definition.findall(file.read_text(encoding="utf-8"))
    ]
    assert len(copies) >= 10
    value, locations, weights = drawn()
    wanted = theirs(value, locations, weights)
    with roikit.torch.enable():
        for copy in copies:
            if isinstance(copy, type):
                y = copy()(value, None, SHAPES, None, locations, weights, 64)
            elif copy.__name__.endswith("v2"):
                y = copy(value, SHAPES, locations.flatten(3, 4), weights.flatten(3), [4, 4, 4])
            else:
                y = copy(value, torch.tensor(SHAPES), locations, weights)
            assert_close(y, wanted)
    assert served() == {"deformable_attention": len(copies)}


def small_model(family):
    stages = {"out_features": ["stage2", "stage3", "stage4"]}
    widths = [16, 32, 48, 64]
    resnet = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=widths, depths=[1] * 4, **stages
    )
    few = {"encoder_layers": 1, "decoder_layers": 2, "num_queries": 20}
    if family == "DeformableDetr":
        model = transformers.DeformableDetrModel(
            transformers.DeformableDetrConfig(backbone_config=resnet, **few)
        )
    elif family == "Mask2Former":
        resnet.out_features = ["stage1", *stages["out_features"]]
        model = transformers.Mask2FormerModel(
            transformers.Mask2FormerConfig(backbone_config=resnet, **few)
        )
    else:
        config = getattr(transformers, f"{family}Config")(
            backbone_config=resnet, encoder_in_channels=widths[1:], **few
        )
        model = getattr(transformers, f"{family}Model")(config)
    for name, weight in model.named_parameters():
        if "sampling_offsets.weight" in name or "attention_weights.weight" in name:
            torch.nn.init.normal_(weight, std=0.05)
    return model.eval()


@on_devices
@pytest.mark.parametrize(
    ("family", "calls"),
    [("DeformableDetr", 3), ("Mask2Former", 1), ("RTDetr", 2), ("RTDetrV2", 2), ("DFine", 2)],
)
def test_whole_models(device, family, calls):
    model, picture = small_model(family).to(device), torch.randn(1, 3, 96, 128, device=device)
    key = "pixel_decoder_last_hidden_state" if family == "Mask2Former" else "last_hidden_state"
    with torch.no_grad(), torch.backends.cudnn.flags(allow_tf32=False):
        wanted = model(picture)[key]
        with roikit.torch.enable():
            assert_close(model(picture)[key], wanted)
        assert served() == {"deformable_attention": calls}
        model(picture)
    assert served() == {}


def test_ultralytics_rt_detr():
    from ultralytics.nn.modules.head import RTDETRDecoder

    head = RTDETRDecoder(nc=3, ch=(8, 8, 8), nq=20, ndl=2).eval()
    maps = [torch.randn(1, 8, 32 >> k, 24 >> k) for k in range(3)]
    with torch.no_grad():
        wanted = head(maps)[0]
        with roikit.torch.enable():
            assert_close(head(maps)[0], wanted)
    assert served() == {"deformable_attention": 2}


def test_export_gives_standard_operators():
    class Layer(torch.nn.Module):
        def forward(self, *inputs):
            return theirs(*inputs)

    inputs = tuple(x.detach() for x in drawn())
    with roikit.torch.enable():
        graph = str(torch.export.export(Layer(), inputs).graph)
    assert "grid_sampler" in graph
    assert "roikit." not in graph
    assert served() == {}


@on_devices
def test_research_code_gets_its_extension(device):
    with roikit.torch.enable():
        extension = importlib.import_module("MultiScaleDeformableAttention")
    with pytest.raises(ImportError):
        importlib.import_module("MultiScaleDeformableAttention")
    value, locations, weights = inputs = drawn(device=device)
    given = value, *(torch.tensor(x, device=device) for x in (SHAPES, STARTS)), locations, weights
    y, wanted = extension.ms_deform_attn_forward(*given, 64), theirs(*inputs)
    assert_close(y, wanted)
    assert_close(
        extension.ms_deform_attn_backward(*given, y, 64), torch.autograd.grad(wanted, inputs, y)
    )


def test_a_library_that_is_imported_later_is_served_even_without_torchvision():
    script = """
        import sys
        sys.modules["torchvision"] = None
        import roikit.torch, torch
        roikit.torch.enable()
        assert "transformers" not in sys.modules
        from transformers.models.mask2former import modeling_mask2former
        attend = modeling_mask2former.multi_scale_deformable_attention
        weights = torch.ones(1, 1, 1, 1, 1)
        attend(torch.ones(1, 4, 1, 8), [(2, 2)], torch.ones(*weights.shape, 2), weights)
        print(roikit.torch.stats().served)
    """
    assert python(textwrap.dedent(script)).strip() == "{'deformable_attention': 1}"
