"""Nodes, descriptors, primitives and graphs."""

from pathlib import Path

import numpy as np
import pytest
import roikit
import torch
import torchvision
from samples import corners, features, rois, scores, tensors

X, ROIS = features(), rois()
NODE = roikit.Node("RoiAlign", "torchvision", output_size=3)
WANT = roikit.roi_align(X, ROIS, 3)
LAYOUTS = ["ncsp", "nspc", "nChw8c", "nChw16c"]
NAN = float("nan")


def test_every_descriptor_runs_on_its_own_layout_and_on_any_other():
    descriptors = NODE.descriptors(X.shape, ROIS, precision="f32")
    fast = [d for d in descriptors if d.implementation != "ref"]
    assert descriptors[: len(fast)] == sorted(fast, key=lambda d: d.cost)
    assert {d.layout for d in descriptors} == {"ncsp", "nspc", "nChw8c", "nChw16c"}
    for descriptor in descriptors:
        primitive = NODE.create(descriptor)
        for x in (X, roikit.reorder(X, descriptor.layout)):
            y = roikit.reorder(primitive(x, ROIS), channels=18)
            np.testing.assert_allclose(y, WANT, atol=1e-6, err_msg=repr(descriptor))


def test_a_blocked_array_has_five_axes():
    blocked = roikit.reorder(torch.from_numpy(X), "nChw8c", "f16")
    assert blocked.shape == (2, 3, 20, 24, 8)
    assert torch.equal(blocked[:, 1, :, :, 2], torch.from_numpy(X[:, 10]).half())


@pytest.mark.parametrize("order", ["C", "F"])
def test_out_is_written_in_place(order):
    out = np.full_like(WANT, np.nan, order=order)
    assert NODE(X, ROIS, out=out) is out
    assert np.array_equal(out, WANT)


@pytest.mark.parametrize(
    "out",
    [
        np.zeros(WANT.shape),
        np.zeros(WANT.shape, ">f4"),
        np.zeros(WANT.shape, "f2"),
        np.zeros((8, 18, 3, 3), "f4"),
        np.frombuffer(bytes(WANT.nbytes), "f4").reshape(WANT.shape),
        torch.zeros(WANT.shape)._neg_view(),
    ],
)
def test_an_out_that_does_not_fit_is_refused(out):
    with pytest.raises((ValueError, TypeError)):
        NODE(X, ROIS, out=out)
    assert not out.any()


def test_a_node_keeps_the_capacity_beside_the_count():
    node = roikit.Node("Nms", "torchvision", {"iou_threshold": 0.2})
    kept, count = node(corners(30), scores(30))
    assert node.output_names == ("selected", "count")
    assert 0 < count[0] < 30
    assert kept.tolist() == roikit.nms(corners(30), scores(30), 0.2).tolist() + [-1] * (
        30 - count[0]
    )


def test_prior_boxes_follow_like():
    y = roikit.prior_box((3, 4), (100, 200), min_size=20, like=torch.zeros(1, dtype=torch.float16))
    assert torch.equal(
        y, torch.from_numpy(roikit.prior_box((3, 4), (100, 200), min_size=20)).half()
    )


@pytest.mark.parametrize("layout", ["ncsp", "nspc", "nChw16c", None])
def test_a_graph_is_built_and_run(layout):
    graph = (
        roikit.Graph()
        .input("map", (1, 18, 50, 50), layout=layout)
        .input("rois", ROIS[:4])
        .node("pool", NODE, ["map", "rois"])
        .output("pool")
        .compile(timed=layout is None)
    )
    assert ("pool", "RoiAlign") in [step[:2] for step in graph.steps]
    assert np.array_equal(graph(X, rois=ROIS)["pool"], WANT)
    assert torch.equal(graph(*tensors(X, ROIS))["pool"], torch.from_numpy(WANT))
    with pytest.raises(TypeError, match="the inputs are"):
        graph(X, boxes=ROIS)


def test_a_graph_file_is_loaded_and_run():
    graph = roikit.Graph.load(Path(__file__).parents[2] / "examples/graphs/yolo.json").compile()
    heads = {port.name: features(*port.shape) for port in graph.inputs}
    outputs = graph(**heads | {"img_size": np.int32([[320, 320]])})
    assert list(outputs) == [port.name for port in graph.outputs]
    assert outputs["count"].item() > 0


def test_a_bad_graph_names_the_node():
    with pytest.raises(ValueError, match=r"pool.*nowhere"):
        roikit.Graph().node("pool", NODE, ["nowhere", "rois"]).output("pool").compile()


def poolers(layout, channels):
    """A primitive and a graph, as functions of a map."""
    shape = (2, channels, 20, 24)
    best = NODE.descriptors(shape, ROIS, layout=layout, out_layout="ncsp", precision="f32")[0]
    graph = roikit.Graph().input("map", shape, layout=layout).constant("rois", ROIS)
    compiled = graph.node("y", NODE, ["map", "rois"]).output("y").compile()
    return lambda x: NODE.create(best)(x, ROIS), lambda x: compiled(x)["y"]


@pytest.mark.parametrize("given", ["ncsp", "nspc"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_map_with_other_channels_is_refused(layout, given):
    for pool in poolers(layout, 3):
        for channels in (2, 4, 18):
            with pytest.raises(ValueError, match="channel"):
                pool(roikit.reorder(X[:, :channels], given))


@pytest.mark.parametrize("given", LAYOUTS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_map_in_any_layout_is_taken(layout, given):
    x = roikit.reorder(X, given)
    for pool in poolers(layout, 18):
        for view in (x, torch.from_numpy(x), np.asfortranarray(x)):
            np.testing.assert_allclose(pool(view), WANT, atol=1e-6)
        with pytest.raises(ValueError, match=r"shape|channel"):
            pool(roikit.reorder(X[:, :3], given))


@pytest.mark.parametrize("type", ["f16", "bf16"])
@pytest.mark.parametrize("forced", [False, True])
def test_a_graph_joins_a_half_precision_map_with_its_head(type, forced):
    x = torch.from_numpy(X).to(torch.float16 if type == "f16" else torch.bfloat16)
    head = roikit.Node("YoloBoxHead", "paddle", anchors=[10, 13, 16, 30], class_num=4)
    graph = roikit.Graph().input("x", X.shape, type=type).node("head", head, "x")
    graph.node("y", roikit.Node("Concat", "onnx", axis=1), ["x", "head"]).output("y", type=type)
    y = graph.compile(precision=type if forced else None)(x)["y"]
    torch.testing.assert_close(y, torch.cat([x, head(x).to(x.dtype)], 1))


@pytest.mark.parametrize("row", [[7, NAN, 1, 3], [NAN, 7, 1, 3], [1, 3, 7, NAN], [7, 1, NAN, NAN]])
@pytest.mark.parametrize("channels", [1, 16, 19])
def test_the_largest_pixel_is_found_among_nans_on_every_path(row, channels):
    node = roikit.Node("RoiPool", "torchvision", output_size=1)
    for height, width in ((1, 4), (2, 2), (4, 1)):
        x = np.tile(np.float32(row).reshape(height, width), (1, channels, 1, 1))
        box = np.float32([[0, 0, 0, width - 1, height - 1]])
        assert (torchvision.ops.roi_pool(*tensors(x, box), 1) == 7).all()
        for isa in (None, "avx2"):
            for descriptor in node.descriptors(x.shape, box, max_isa=isa):
                given = roikit.reorder(torch.from_numpy(x), "ncsp", descriptor.inputs[0][0])
                y = roikit.reorder(node.create(descriptor)(given, box), channels=channels)
                assert y.flatten().tolist() == [7] * channels, descriptor
