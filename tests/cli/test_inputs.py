"""Inputs in the types that users have them in, and messages for those that cannot be used."""

import json

import numpy as np
import pytest
from peers.case import Case, run_roikit
from program import INDICES, ROIS, WANT, X, assert_refused, edit, output_of, roikit


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", ">u8"])
def test_boxes_and_indices_may_be_integers_of_any_width(case, dtype):
    np.save(case.parent / "input1.npy", ROIS.astype(dtype))
    np.save(case.parent / "input2.npy", INDICES.astype(dtype))
    np.testing.assert_array_equal(output_of(case), WANT)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
def test_whole_floats_serve_as_integers(case, dtype):
    np.save(case.parent / "input2.npy", INDICES.astype(dtype))
    np.testing.assert_array_equal(output_of(case), WANT)


def test_class_ids_in_f64_stay_apart():
    inputs = [np.int16([[0, 0, 4, 4]] * 2), np.float32([0.5, 0.75]), np.float64([2**24, 2**24 + 1])]
    (kept,) = run_roikit(Case("Nms", "torchvision", {"iou_threshold": 0.5}, inputs))
    assert kept.tolist() == [1, 0]


@pytest.mark.parametrize("value", [0.5, 1 + 1e-12, np.nan, 1e30, np.uint64(2**63)])
def test_an_index_that_is_no_int64_is_named(case, value):
    np.save(case.parent / "input2.npy", np.array([value, value]))
    assert_refused(case, "batch_indices", "input2.npy", f"element 0 is {value}", "whole number")


def test_anchors_may_be_pairs_and_the_image_size_floats():
    def boxes(anchors, size):
        x = np.random.default_rng(0).standard_normal((1, 12, 3, 3), "f4")
        attributes = {"anchors": anchors, "class_num": 1, "conf_thresh": 0.1, "downsample_ratio": 8}
        return run_roikit(Case("YoloBox", "paddle", attributes, [x, size]))[0]

    want = boxes([10, 13, 16, 30], np.int32([[24, 32]]))
    np.testing.assert_array_equal(boxes([[10, 13], [16, 30]], np.float32([[24, 32]])), want)
    with pytest.raises(RuntimeError, match=r"anchors .* pairs"):
        boxes([[10, 13, 16], [30]], np.int32([[24, 32]]))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64"])
def test_a_feature_map_of_integers_is_named_by_its_type(case, dtype):
    np.save(case.parent / "input0.npy", X.astype(dtype))
    assert_refused(case, f"x has type {dtype}")


def test_a_graphs_inputs_are_read_by_the_same_rules(case):
    names = ["x", "rois", "indices"]
    node = json.loads(case.read_text())
    file = {
        "inputs": [{"name": name, "file": f"input{i}.npy"} for i, name in enumerate(names)],
        "nodes": [
            {key: node[key] for key in ("op", "dialect", "attributes")}
            | {"name": "y", "inputs": names}
        ],
        "outputs": [{"name": "y"}],
    }
    case.write_text(json.dumps(file))
    flags = []
    for name, array in zip(
        names, [X.astype("u1"), ROIS.astype("u8"), INDICES.astype("f4")], strict=True
    ):
        np.save(case.parent / f"{name}.npy", array)
        flags.append(f"--input={name}={case.parent}/{name}.npy")
    assert_refused(case, "uint8", flags=flags)
    np.testing.assert_array_equal(output_of(case, *flags[1:]), WANT)


def test_an_archive_is_to_be_unpacked(case):
    np.savez(case.parent / "x.npz", X)
    edit(case, inputs=["x.npz", "input1.npy", "input2.npy"])
    assert_refused(case, "x.npz", "unpack")


@pytest.mark.parametrize(("word", "nearest"), [("roialign", "RoiAlign"), ("NMS", "Nms")])
def test_bench_names_the_nearest_operator(word, nearest):
    done = roikit("bench", word)
    assert (done.returncode, f'nearest is "{nearest}"' in done.stderr) == (2, True)
