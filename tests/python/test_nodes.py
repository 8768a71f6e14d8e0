"""Nodes, descriptors, primitives and graphs."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import roikit
import torch
from samples import corners, features, rois, scores, tensors

X, ROIS = features(), rois()
NODE = roikit.Node("RoiAlign", "torchvision", output_size=3)
WANT = roikit.roi_align(X, ROIS, 3)


def test_every_descriptor_runs_on_its_own_layout_and_on_any_other():
    descriptors = NODE.descriptors(X.shape, ROIS, precision="f32")
    assert [d.cost for d in descriptors] == sorted(d.cost for d in descriptors)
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


def test_out_is_written_in_place():
    out = np.full_like(WANT, np.nan)
    assert NODE(X, ROIS, out=out) is out
    assert np.array_equal(out, WANT)


@pytest.mark.parametrize(
    "out",
    [
        np.zeros(WANT.shape),
        np.zeros(WANT.shape, ">f4"),
        np.zeros(WANT.shape, "f2"),
        np.zeros(WANT.shape, "f4", "F"),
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


def test_a_node_can_be_pickled():
    assert np.array_equal(pickle.loads(pickle.dumps(NODE))(X, ROIS), WANT)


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
