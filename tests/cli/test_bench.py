"""The perf tool's rows, reports and comparisons. No test here depends on a time."""

import csv
import json
import os
import pty
import re
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from peers.case import PROGRAM
from program import roikit

ONE = ("--device", "cpu", "--precision", "f32", "--layout", "nspc", "--threads", "1")
OPERATORS = re.findall(r"^  (\w+)\s", roikit("info").stdout.partition("perators")[2], re.MULTILINE)


def rows_of(*arguments):
    done = roikit("bench", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_it_sweeps_threads_and_prices_the_reorders(case):
    rows = rows_of(
        case, "--device", "cpu", "--precision", "f16", "--isa", "avx2", "--from", "nChw8c"
    )
    assert {row["threads"] for row in rows} == {1, len(os.sched_getaffinity(0))}
    assert all((row["reorder_ms"] == 0) == (row["layout"] == "nChw8c") for row in rows)
    assert all(row["gb_per_s"] > 0 and row["spread"] >= 0 for row in rows)


def test_the_table_ends_with_advice(case):
    lines = roikit("bench", case, *ONE, "--cold").stdout.splitlines()
    assert lines[0].endswith("from cold caches")
    assert re.fullmatch(
        r"Use \w+ f32 nspc>nspc on 1 thread: .* ms with the reorders from ncsp.*", lines[-1]
    )


@pytest.mark.parametrize("op", OPERATORS)
def test_flags_make_a_workload_of_any_operator(op):
    no_map = re.search(
        "Nms|Iou|Mask|Match|Coordinates|Keypoints|^Detection|(?<!Dense)Detections", op
    )
    channels = 27 if "Yolo" in op else 1029 if "Ps" in op else 3
    flags = () if no_map else ("--shape", f"2x{channels}x9x11")
    flags += ("--rois", "40") if no_map or "Roi" in op or "Attention" in op else ()
    assert rows_of(op, *flags, *ONE)[0]["workload"].startswith(op)


def test_flags_take_a_dialect_and_attributes():
    flags = (
        "RoiAlign",
        "--shape",
        "1x8x9x9",
        "--rois",
        "5",
        "--dialect",
        "onnx",
        "--attr",
        "mode=max",
    )
    assert (
        rows_of(*flags, "--attr", "output_height=3", *ONE)[0]["workload"]
        == "RoiAlign 1x8x9x9, 5 boxes"
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("RoiAling", "--rois", "5"), "RoiAlign"),
        (("RoiAlign", "--shape", "1x8x"), "1x256x200x304"),
        (("RoiAlign", "--shape", "8x9x9"), "[N, C, H, W]"),
        (("RoiAlign", "--attr", "output_size=7,0"), "output_size is 0"),
        (("RoiAlign", "--attr", "aligned"), "NAME=VALUE"),
        (("Nms", "--shape", "1x1x1x1"), "--rois"),
        (("Nms", "--compare", "absent.json"), "absent.json"),
        (("--onnx", "a.onnx"), "Python"),
        ((), "workloads"),
    ],
)
def test_bad_flags_are_refused(flags, words):
    done = roikit("bench", *flags)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_a_name_stays_text_in_csv_and_html(case):
    name = '=1+1,"<script>&\u00e9'
    path, report = case.rename(case.with_name(f"{name}.json")), case.with_name("report.html")
    rows = list(
        csv.DictReader(roikit("bench", path, *ONE, "--csv", "--html", report).stdout.splitlines())
    )
    assert (rows[0]["workload"], float(rows[0]["ms"]) > 0) == (f"'{name}", True)
    page = Page(report.read_text())
    assert name in page.text
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}


@pytest.mark.parametrize(("times", "status", "word"), [(1e-6, 1, "REGRESSION"), (1e6, 0, "faster")])
def test_a_comparison_flags_a_change_beyond_the_noise(tmp_path, times, status, word):
    flags = ("RoiAlign", "--shape", "1x64x30x30", "--rois", "99", *ONE)
    rows = [
        row | {"ms": row["ms"] * times, "median_ms": row["median_ms"] * times}
        for row in rows_of(*flags)
    ]
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(rows))
    done = roikit("bench", *flags, "--compare", saved)
    assert (done.returncode, f"\n{word} " in done.stdout) == (status, True)
    saved.write_text(json.dumps([row | {"spread": 1e12} for row in rows]))
    assert "0 slower, 0 faster" in roikit("bench", *flags, "--compare", saved).stdout


def test_only_a_terminal_gets_a_progress_bar(case):
    assert roikit("bench", case, *ONE).stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run(
        [PROGRAM, "bench", case, *ONE], stdout=subprocess.DEVNULL, stderr=theirs, check=True
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"0% " in shown
    assert shown.endswith(b"\r\033[K")


SMALL = ("RoiAlign", "--shape", "1x8x9x9", "--rois", "5")


def test_a_row_has_the_dialect_and_the_attributes_in_force():
    [row] = rows_of(*SMALL, "--dialect", "onnx", "--attr", "mode=MAX", *ONE)[:1]
    assert (row["op"], row["dialect"]) == ("RoiAlign", "onnx")
    assert row["input_shapes"] == [[1, 8, 9, 9], [5, 4], [5]]
    assert row["attributes"]["mode"] == "max"
    assert row["attributes"]["coordinate_transformation_mode"] == "half_pixel"
    table = roikit("bench", *SMALL, "--attr", "output_size=14", *ONE).stdout
    assert re.fullmatch(r"RoiAlign \(torchvision\) .*output_size=14 .*", table.splitlines()[1])


def test_a_comparison_holds_only_like_against_like(tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(rows_of(*SMALL, "--attr", "output_size=14", *ONE)))
    done = roikit("bench", *SMALL, "--attr", "output_size=28", *ONE, "--compare", saved)
    assert (done.returncode, "REGRESSION" in done.stdout) == (2, False)
    assert re.search(r'unlike .*"output_size":28.* had .*"output_size":14', done.stdout)
    spelt_out = ("--attr", "output_size=14,14", "--attr", "aligned=false")
    assert ", 0 not in" in roikit("bench", *SMALL, *spelt_out, *ONE, "--compare", saved).stdout


def test_it_takes_several_shapes_and_layouts_by_their_usual_names():
    flags = ("--device", "cpu", "--precision", "f32", "--threads", "1", "--from", "NHWC")
    rows = rows_of(*SMALL, "--shape", "2x4x7x7", "--layout", "nchw,nhwc", *flags)
    found = {(*row["input_shapes"][0], row["layout"], row["reorder_ms"] > 0) for row in rows}
    layouts = [("ncsp", True), ("nspc", False)]
    assert found == {(*x, *layout) for x in [(1, 8, 9, 9), (2, 4, 7, 7)] for layout in layouts}
    assert sum(row["advised"] for row in rows) == 2


def test_a_reorder_is_timed_once_for_each_layout():
    rows = rows_of(*SMALL, "--device", "cpu", "--threads", "1", "--precision", "f32")
    assert len({(row["layout"], row["reorder_ms"]) for row in rows}) == 4


def test_the_advice_names_its_options():
    line = roikit("bench", *SMALL, *ONE, "--isa", "ref").stdout.splitlines()[-1]
    assert "Options{.layout = Layout::nspc, .precision = DataType::f32" in line
    has_vectors = "ISA: ref" not in roikit("info").stdout
    assert (".max_isa = Isa::ref}" in line) == has_vectors


@pytest.mark.parametrize("dialect", ["torchvision", "onnx"])
@pytest.mark.parametrize("rows", [[[1, 1, 2, 2]] * 3, [[0, 1.0, 1, 2, 2]] * 3])
def test_it_takes_the_users_own_boxes(tmp_path, rows, dialect):
    np.save(tmp_path / "own.npy", rows)
    flags = ("RoiAlign", "--shape", "1x64x90x90", "--dialect", dialect, *ONE)
    own = rows_of(*flags, "--boxes", tmp_path / "own.npy")[0]
    assert own["workload"].endswith("3 boxes of own.npy")
    made_up = rows_of(*flags, "--rois", "3")[0]
    assert own["gb_per_s"] * own["ms"] < made_up["gb_per_s"] * made_up["ms"] / 2  # bytes


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([[1, 2, 3]], "must have 4 numbers"),
        ([[10.5, 1, 20, 20, 0.9]], "row 0 starts with 10.5"),
        ([[3, 1, 1, 2, 2]], "is 3; must be in [0, 1)"),
        ([1, 1, 2, 2], "rows of boxes"),
    ],
)
def test_boxes_that_do_not_fit_are_refused(tmp_path, rows, words):
    np.save(tmp_path / "own.npy", rows)
    done = roikit("bench", "RoiAlign", "--shape", "1x8x9x9", "--boxes", tmp_path / "own.npy")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_the_page_has_a_scale_for_each_precision_and_marks_the_advice(tmp_path):
    roikit("bench", *SMALL, "--device", "cpu", "--layout", "nspc", "--html", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert (page.count("<th>0 to "), page.count(' advised">')) == (3, 1)
    assert "output_size=7" in page


def test_the_help_has_an_example_and_the_columns():
    text = roikit("bench", "--help").stdout
    assert all(word in text for word in ("Example", "spread", "x floor"))
