"""Numbers as users hold them: boxes in integers, and ids in a column of reals."""

import numpy as np
import pytest
import roikit
import torch
from calls import ANCHORS, BOXES, CALLS, IMAGES, POOL, ROIS, X, assert_same_results
from samples import scores

INTEGERS = {
    "i2": lambda a: a.astype("i2"),
    "i8": lambda a: a.astype("i8"),
    "big-endian": lambda a: a.astype(">i4"),
    "torch": lambda a: torch.from_numpy(a).int(),
}
REALS = {
    "f2": lambda a: a.astype("f2"),
    "f8": lambda a: a.astype("f8"),
    "big-endian": lambda a: a.astype(">f4"),
    "a column": lambda a: np.stack([a, a], -1).astype("f4")[..., 1],
    "torch": lambda a: torch.from_numpy(a).float(),
}


def assert_each_may_change(name, applies, changes):
    function, arrays = CALLS[name]
    want = function(*arrays)
    for i, array in enumerate(arrays):
        for change in changes if applies(array) else ():
            assert_same_results(function(*arrays[:i], change(array), *arrays[i + 1 :]), want)


def holds_whole_reals(array):
    return array.dtype.kind == "f" and (array == array.round()).all()


@pytest.mark.parametrize("name", [n for n, c in CALLS.items() if any(map(holds_whole_reals, c[1]))])
def test_integers_serve_as_boxes(name):
    assert_each_may_change(name, holds_whole_reals, INTEGERS.values())


def holds_integers(array):
    return array.dtype.kind == "i"


@pytest.mark.parametrize("name", [n for n, c in CALLS.items() if any(map(holds_integers, c[1]))])
def test_whole_reals_serve_as_ids_and_sizes(name):
    assert_each_may_change(name, holds_integers, [*INTEGERS.values(), *REALS.values()])


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "i4", "u4", "u8"])
def test_integers_may_have_any_width(dtype):
    boxes = abs(BOXES)
    for convert in (lambda a: a.astype(dtype), lambda a: torch.from_numpy(a.astype(dtype))):
        assert_same_results(
            roikit.batched_nms(convert(boxes), scores(9), convert(IMAGES), 0.2),
            roikit.batched_nms(boxes, scores(9), IMAGES, 0.2),
        )
        assert_same_results(
            roikit.roi_align(X, convert(boxes), 3, dialect="onnx", batch_indices=convert(IMAGES)),
            roikit.roi_align(X, boxes, 3, dialect="onnx", batch_indices=IMAGES),
        )


def test_lists_serve_as_arrays():
    rows, boxes, images = (a.astype(int).tolist() for a in (ROIS, BOXES, IMAGES))
    for dialect in ("torchvision", "onnx"):
        want = roikit.roi_align(X, ROIS, 3, dialect=dialect)
        assert_same_results(roikit.roi_align(X, rows, 3, dialect=dialect), want)
        assert_same_results(
            roikit.roi_align(X, boxes, 3, dialect=dialect, batch_indices=images), want
        )
    assert roikit.nms([[0, 0, 4, 4], [0, 0, 4, 5], [9, 9, 11, 11]], [1, 3, 2], 0.5).tolist() == [
        1,
        2,
    ]
    assert_same_results(POOL(X, rows), POOL(X, ROIS))


def test_large_ids_stay_apart():
    boxes = np.float32([[0, 0, 4, 4]] * 2)
    for ids in (np.float64([2**40, 2**40 + 1]), np.uint64([2**60, 2**60 + 1])):
        assert len(roikit.batched_nms(boxes.astype(int), scores(2), ids, 0.5)) == 2
        assert len(roikit.batched_nms(boxes, scores(2), ids, 0.5)) == 2


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf, 1e30])
def test_an_id_that_is_no_whole_number_is_named(value):
    with pytest.raises(ValueError, match="must hold whole numbers"):
        roikit.batched_nms(BOXES[:2], scores(2), np.float32([0, value]), 0.5)


def test_anchors_may_be_pairs():
    want, pairs = roikit.yolo_box_head(X, ANCHORS.tolist(), 4), ANCHORS.reshape(2, 2)
    for given in (pairs.tolist(), [(10, 13), (16, 30)], pairs, list(pairs), torch.tensor(pairs)):
        assert_same_results(roikit.yolo_box_head(X, given, 4), want)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [name for name, (_, a) in CALLS.items() if a[0].ndim == 4 and name != "concat"]
)
def test_a_quantised_feature_map_is_named_by_its_type(name):
    function, (x, *others) = CALLS[name]
    with pytest.raises(TypeError, match="type uint8"):
        function(np.zeros(x.shape, np.uint8), *others)
    with pytest.raises(TypeError, match=r"type (torch\.)?uint8"):
        function(torch.zeros(x.shape, dtype=torch.uint8), *others)
    with pytest.raises(TypeError, match=r"type torch\.quint8"):
        function(torch.quantize_per_tensor(torch.tensor(x), 0.1, 128, torch.quint8), *others)


def test_a_graphs_quantised_constant_or_sample_is_named_by_its_type():
    for add in (roikit.Graph.constant, roikit.Graph.input):
        graph = add(roikit.Graph(), "x", np.zeros(X.shape, np.uint8)).input("rois", ROIS)
        with pytest.raises(TypeError, match="x has type uint8"):
            graph.node("y", POOL, ["x", "rois"]).output("y").compile()


def test_an_archive_is_to_be_unpacked(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    with np.load(tmp_path / "x.npz") as archive, pytest.raises(TypeError, match="unpack"):
        roikit.roi_align(archive, ROIS, 3)


def test_a_misspelt_operator_is_named_right():
    with pytest.raises(ValueError, match="RoiAlign"):
        roikit.Node("roialign", "torchvision", output_size=3)
