"""Graph files through `roikit run`, `explain` and `bench`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from peers.case import roikit

GRAPHS = Path(__file__).parents[2] / "examples" / "graphs"
REAL_YOLO = os.environ.get("ROIKIT_REAL_YOLO")


def outputs_of(graph, folder, *flags):
    roikit("run", graph, "--out", folder, *flags)
    return [np.load(path) for path in sorted(folder.iterdir())]


@pytest.mark.parametrize("name", ["yolo", "ssd", "two_stage"])
@pytest.mark.parametrize("flags", [(), ("--timed",), ("--layout", "nspc")])
def test_an_example_gives_the_references_answer(tmp_path, name, flags):
    graph = GRAPHS / f"{name}.json"
    want = outputs_of(graph, tmp_path / "ref", "--isa", "ref")
    got = outputs_of(graph, tmp_path / "fast", *flags)
    for ours, theirs in zip(got, want, strict=True):
        assert theirs.any()
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=2e-4, strict=True)


def test_run_writes_just_the_counted_rows(tmp_path):
    pooled, rois, count = outputs_of(GRAPHS / "two_stage.json", tmp_path)
    assert 0 < len(rois) == count[0] < len(pooled)
    assert pooled[: len(rois)].any(axis=(1, 2, 3)).all() and not pooled[len(rois) :].any()


@pytest.mark.skipif(not REAL_YOLO, reason="ROIKIT_REAL_YOLO names no folder of real heads")
def test_the_yolo_graph_finds_the_real_detections(tmp_path):
    flags = [f"--input={name}={REAL_YOLO}/{name}.npy" for name in ("stride16", "stride32")]
    count, boxes, scores, classes = outputs_of(GRAPHS / "yolo.json", tmp_path, *flags)
    rows = np.column_stack([classes[0], scores[0], boxes[0]])[: count[0, 0]]
    np.testing.assert_allclose(rows, np.load(f"{REAL_YOLO}/detections.npy"), atol=1e-3)


def test_an_unknown_input_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match='nearest is "stride16"'):
        outputs_of(GRAPHS / "yolo.json", tmp_path, "--input", "stride_16=x.npy")


def test_explain_shows_folded_nodes_and_costs():
    lines = [line.split() for line in roikit("explain", GRAPHS / "ssd.json").splitlines()]
    assert [line[1] for line in lines if line[0] == "folded"] == ["fine", "coarse", "priors"]
    assert [line[2] for line in lines if line[0] == "step"] == ["Concat", "DetectionOutput"]
    assert lines[-1][:2] == ["Estimated", "cost:"]


def test_graphviz_keeps_a_name_as_text(tmp_path):
    name = 'a"]; b\\'
    file = {
        "inputs": [{"name": name, "shape": [1, 8, 2, 2], "layout": "ncsp"}],
        "nodes": [],
        "outputs": [{"name": name, "layout": "nspc"}],
    }
    (tmp_path / "g.json").write_text(json.dumps(file))
    dot = roikit("explain", tmp_path / "g.json", "--graphviz")
    assert dot.count(r'label="a\"]; b\\\n[1, 8, 2, 2]"') == 2
    assert "n0 -> n1" in dot and "Reorder" in dot


def test_bench_times_the_graph_and_each_step():
    rows = json.loads(roikit("bench", GRAPHS / "ssd.json", "--json", "--threads", 1))
    assert [row.get("step") for row in rows] == [
        None,
        "loc (Concat)",
        "detections (DetectionOutput)",
    ]
    assert all(row["ms"] > 0 for row in rows)


def test_bench_gives_a_graphs_total_in_each_layout_and_precision():
    flags = ("--json", "--threads", 1, "--from", "nspc")
    rows = json.loads(roikit("bench", GRAPHS / "yolo.json", *flags))
    totals = [row for row in rows if "step" not in row]
    forced = {(r["layout"], r["precision"]) for r in totals if r["implementation"] == "one layout"}
    # YoloBox has no blocked layout.
    assert forced == {(a, b) for a in ("ncsp", "nspc") for b in ("f32", "bf16", "f16")}
    assert [row["precision"] for row in rows if row["advised"]] == ["f32"]
    assert {row["layout"] for row in totals if row["implementation"] == "graph"} == {"nspc"}
