"""Everything that a spawned worker needs can be pickled and copied."""

import copy
import json
import multiprocessing
import pickle
from pathlib import Path

import numpy as np
import pytest
import roikit
import torch
from calls import POOL, ROIS, X, assert_same_results, pooling_graph
from samples import features

WANT = POOL(X, ROIS)


@pytest.fixture(params=["pickle", "deepcopy", "copy"])
def clone(request):
    if request.param == "pickle":
        return lambda thing: pickle.loads(pickle.dumps(thing))
    return getattr(copy, request.param)


def test_a_node(clone):
    assert_same_results(clone(POOL)(X, ROIS), WANT)


def test_descriptors_and_primitives(clone):
    for descriptor in POOL.descriptors(X.shape, ROIS.shape, precision="f32"):
        primitive = POOL.create(descriptor)
        for other in (clone(primitive), POOL.create(clone(descriptor))):
            assert repr(other.descriptor) == repr(descriptor)
            assert_same_results(other(X, ROIS), primitive(X, ROIS))


def test_the_copy_of_a_graph_grows_apart(clone):
    graph = pooling_graph()
    other = clone(graph).output("again", "y", layout="nspc")
    assert_same_results(clone(other).compile()(X, ROIS)["again"], WANT)
    assert list(clone(graph).compile()(X, ROIS)) == list(graph.compile()(X, ROIS)) == ["y"]


def test_a_compiled_graph_keeps_its_ports_and_constants(clone):
    boxes = torch.tensor(ROIS)
    graph = roikit.Graph().input("x", X, layout=None).constant("rois", boxes)
    compiled = graph.node("y", POOL, ["x", "rois"]).output("y", layout=None).compile(timed=True)
    graph.output("later", "y")
    boxes.zero_()
    other = clone(compiled)
    assert (other.inputs, other.outputs) == (compiled.inputs, compiled.outputs)
    assert_same_results(other(X)["y"], compiled(X)["y"])


def test_a_graph_file_may_be_gone(clone, tmp_path):
    np.save(tmp_path / "rois.npy", ROIS)
    pool = {"op": "RoiAlign", "dialect": "torchvision", "attributes": {"output_size": 3}}
    file = {
        "version": 2,
        "inputs": [{"name": "x", "shape": X.shape}],
        "constants": [{"name": "rois", "file": "rois.npy"}],
        "nodes": [{"name": "y", "inputs": ["x", "rois"], **pool}],
        "outputs": [{"name": "y", "from": "y"}],
    }
    (tmp_path / "graph.json").write_text(json.dumps(file), encoding="utf-8-sig")
    graph = roikit.Graph.load(tmp_path / "graph.json")
    for path in tmp_path.iterdir():
        path.unlink()
    assert_same_results(clone(graph).compile()(X)["y"], WANT)
    assert_same_results(clone(graph.compile())(X)["y"], WANT)


@pytest.mark.parametrize("name", ["examples/graphs/yolo.json", "tests/stored/v1/graph/yolov5.json"])
def test_a_graph_with_outputs_of_integers(clone, name):
    graph = roikit.Graph.load(Path(__file__).parents[2] / name).compile()
    inputs = [
        np.full(port.shape, 320, "i4") if port.type == "i32" else features(*port.shape) % 1
        for port in graph.inputs
    ]
    assert_same_results(tuple(clone(graph)(*inputs).values()), tuple(graph(*inputs).values()))


def test_a_spawned_worker_runs_them():
    best = POOL.descriptors(X.shape, ROIS.shape, out_layout="ncsp", precision="f32")[0]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same_results(pool.apply(POOL.create(best), (X, ROIS)), WANT)
        assert_same_results(pool.apply(pooling_graph().compile(), (X, ROIS))["y"], WANT)
