"""`roikit bench --model` times the calls that one real run of a model makes."""

import json
import sys

import numpy as np
import onnx
import onnx.parser
import openvino as ov
import pytest
import roikit.__main__
from samples import corners, features, scores

# How many boxes are pooled is known only once it has run.
MODEL = """<ir_version: 8, opset_import: ["": 16]>
    head (float[1,16,H,W] x, float[1,B,4] b, float[1,1,B] v)
    => (float[R,16,2,2] y, float[R,16,3,3] z)
    <int64[1] most = {90}, float[1] iou = {1}, float[1] least = {0.5},
     int64 zero = {0}, int64 two = {2}>
    {
        kept = NonMaxSuppression(b, v, most, iou, least)
        places = Gather<axis = 1>(kept, two)
        images = Gather<axis = 1>(kept, zero)
        all = Gather<axis = 0>(b, zero)
        r = Gather<axis = 0>(all, places)
        y = RoiAlign<output_height = 2, output_width = 2>(x, r, images)
        z = RoiAlign<output_height = 3, output_width = 3>(x, r, images)
    }"""
SAMPLE = {"x": features(1, 16, 20, 30), "b": corners(40)[None], "v": scores(1, 1, 40)}


@pytest.fixture
def bench(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.parser.parse_model(MODEL), "head.onnx")
    ov.save_model(ov.Core().read_model("head.onnx"), "head.xml")
    for name, values in SAMPLE.items():
        np.save(f"{name}.npy", values)

    def run(*flags, status=0):
        monkeypatch.setattr(sys, "argv", ["roikit", "bench", "--threads", "1", *flags])
        found, printed = roikit.__main__.main(), capfd.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize("model", ["head.onnx", "head.xml"])
def test_it_takes_the_boxes_of_a_real_run(bench, model):
    flags = [f"--input={name}={name}.npy" for name in SAMPLE]
    rows = json.loads(bench("--model", model, *flags, "--layout=nspc", "--precision=f32", "--json"))
    total, *steps = rows
    kept = (SAMPLE["v"] > 0.5).sum()
    assert "step" not in total and total["advised"]
    assert sum(f" on 1x16x20x30 {kept}x4 (RoiAlign)" in row["step"] for row in steps) == 2
    # The two nodes share the reorder of their map, and each result goes back.
    assert sum("(Reorder)" in row["step"] for row in steps) == 3


def test_it_gives_a_total_for_each_layout_and_one_piece_of_advice(bench):
    lines = bench(
        "--onnx", "head.onnx", "--shape=1x3x9x12", "--rois=7", "--precision=bf16"
    ).splitlines()
    totals = [line.split() for line in lines if line.endswith(" all")]
    assert sorted(row[0] for row in totals) == ["nChw16c", "nChw8c", "ncsp", "ncsp", "nspc"]
    assert [line for line in lines if line.startswith("Use ")] == lines[-1:]
    assert any(" on 1x16x9x12 " in line for line in lines)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("x.npy", "with one of x, b, v"),
        ("x=b.npy", "x takes [1, 16, any, any]"),
        ("x=head.onnx", "must be a .npy file"),
        ("x=none.npy", "none.npy"),
    ],
)
def test_a_bad_sample_is_refused(bench, entry, words):
    assert words in bench("--model", "head.onnx", "--input", entry, status=2)
