"""Deformable attention in exported models, fused in ONNX Runtime and OpenVINO."""

import numpy as np
import onnx
import pytest
import torch
import transformers
from exported import Export, pictures, saved
from peers.detectors import deformable_detr, ultralytics
from peers.exports import Through, export
from transformers.models.deformable_detr.modeling_deformable_detr import (
    MultiScaleDeformableAttention,
)
from transformers.models.rt_detr_v2.modeling_rt_detr_v2 import multi_scale_deformable_attention_v2

SHAPES = [(9, 13), (5, 7), (1, 2)]


def of_transformers(value, locations, weights):
    return MultiScaleDeformableAttention()(value, None, SHAPES, None, locations, weights, 64)


def of_rt_detr_v2(value, locations, weights):
    locations, weights = locations.flatten(3, 4), weights.flatten(3, 4)
    return multi_scale_deformable_attention_v2(value, SHAPES, locations, weights, [3, 7, 2])


def of_ultralytics(value, locations, weights):
    attend = ultralytics().nn.modules.utils.multi_scale_deformable_attn_pytorch
    return attend(value, SHAPES, locations.flatten(3, 4), weights.flatten(3, 4))


def drawn(batch=2, queries=7):
    rows = (batch, queries, 3, len(SHAPES), 4)
    return [pictures(batch, 154, 3, 8), pictures(*rows, 2) * 1.4 - 0.2, pictures(*rows, seed=2)]


def exported(function, folder, dynamo=False):
    """The older exporter leaves the batch and the queries free."""
    free = {"value": {0: "n"}, "locations": {0: "n", 1: "q"}, "weights": {0: "n", 1: "q"}}
    options = {"dynamo": True} if dynamo else {"input_names": list(free), "dynamic_axes": free}
    layer = Through(None, lambda _, *inputs: function(*inputs))
    return export(layer, tuple(map(torch.from_numpy, drawn())), folder / "a.onnx", **options)


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("function", [of_transformers, of_rt_detr_v2, of_ultralytics])
def test_each_librarys_function_from_both_exporters(function, dynamo, tmp_path):
    path = exported(function, tmp_path, dynamo)
    for engine in ("onnxruntime", "openvino"):
        model = Export(path, engine)
        assert (model.replaced, model.left) == (["DeformableAttention"], {})
        model.check(*drawn())
        if not dynamo:
            model.check(*drawn(3, 20))


@pytest.mark.parametrize("dynamo", [False, True])
def test_the_maps_may_have_any_size(dynamo, tmp_path):
    def attend(layer, locations, weights, *maps):
        value = torch.cat([x.flatten(1, 2) for x in maps], 1)
        return layer(value, None, [x.shape[1:3] for x in maps], None, locations, weights, 64)

    def inputs(*sizes):
        return [*drawn()[1:], *(pictures(2, *size, 3, 8) for size in sizes)]

    free = {"locations": {}, "weights": {}} | {x: {1: f"h{x}", 2: f"w{x}"} for x in "abc"}
    options = {"input_names": list(free), "dynamic_axes": free}
    if dynamo:
        sides = dict.fromkeys((1, 2), torch.export.Dim.DYNAMIC)
        options = {"dynamo": True, "dynamic_shapes": ((None, None, sides, sides, sides),)}
    given = tuple(map(torch.from_numpy, inputs((9, 13), (5, 7), (3, 4))))
    layer = Through(MultiScaleDeformableAttention(), attend)
    model = Export(export(layer, given, tmp_path / "a.onnx", **options))
    assert (model.replaced, model.left) == (["DeformableAttention"], {})
    model.check(*inputs((20, 6), (10, 3), (5, 2)))


def test_another_padding_is_left(tmp_path):
    changed = onnx.load(exported(of_transformers, tmp_path))
    sampling = next(node for node in changed.graph.node if node.op_type == "GridSample")
    next(one for one in sampling.attribute if one.name == "padding_mode").s = b"border"
    model = Export(saved(changed, tmp_path))
    assert "border" in model.left["DeformableAttention"]
    assert "nothing was replaced" in str(model.report)


def test_a_nan_weight_reaches_the_same_results(tmp_path):
    value, locations, weights = drawn()
    weights[0, 1, 2, 0, 0] = np.nan
    [y] = Export(exported(of_transformers, tmp_path)).check(value, locations, weights)
    assert np.isnan(y).sum() == 8


def test_a_whole_deformable_detr(tmp_path):
    backbone = transformers.ResNetConfig(
        out_features=["stage3", "stage4"], depths=[1] * 4, hidden_sizes=[8] * 4, embedding_size=8
    )
    sizes = {"d_model": 64, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    counts = {"encoder_layers": 1, "decoder_layers": 2, "num_feature_levels": 2, "num_queries": 5}
    whole = deformable_detr(backbone_config=backbone, **sizes, **counts)
    layer, x = Through(whole, lambda own, x: own(x)[:2]), pictures(1, 3, 64, 96)
    model = Export(export(layer, (torch.from_numpy(x),), tmp_path / "a.onnx", dynamo=True))
    assert (model.replaced, model.left) == (["DeformableAttention"] * 3, {})
    model.check(x)
