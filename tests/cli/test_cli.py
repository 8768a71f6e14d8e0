"""The `roikit` program, on files as NumPy and people really save them."""

import io
import json

import numpy as np
import pytest
from program import INDICES, ROIS, WANT, X, assert_refused, edit, output_of, roikit


def test_info_lists_operators_and_dialects():
    done = roikit("info")
    assert done.returncode == 0
    assert "onnx, openvino, torchvision, tensorrt" in done.stdout


@pytest.mark.parametrize("layout", ["ncsp", "nspc", "nChw8c", "nChw16c"])
@pytest.mark.parametrize("precision", ["f32", "bf16", "f16"])
def test_run_writes_planar_f32(case, layout, precision):
    got = output_of(case, "--layout", layout, "--precision", precision, "--threads", 2)
    np.testing.assert_array_equal(got, WANT, strict=True)


def test_check_passes_a_right_answer(case):
    done = roikit("check", case.parent)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 passed, 0 failed, 0 skipped")


@pytest.mark.parametrize("flags", [(), ("--precision", "bf16")])
@pytest.mark.parametrize("wrong", [WANT + 1e-3, WANT[:1], WANT * np.nan, WANT.astype(np.int32)])
def test_check_fails_a_wrong_answer(case, wrong, flags):
    np.save(case.parent / "want.npy", wrong)
    done = roikit("check", case, *flags)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "0 passed, 1 failed, 0 skipped")


@pytest.mark.parametrize(
    ("index", "word", "status"), [(7, "batch_indices", 0), (7, "other", 1), (0, "batch_indices", 1)]
)
def test_check_judges_refusals(case, index, word, status):
    np.save(case.parent / "input2.npy", np.array([0, index]))
    edit(case, outputs=None, error=word)
    assert roikit("check", case).returncode == status


def test_check_fails_when_nothing_passed(case):
    edit(case, outputs=None)
    done = roikit("check", case)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "0 passed, 0 failed, 1 skipped")


def test_bench_prints_rows_as_json(case):
    flags = ("--json", "--device", "cpu", "--precision", "bf16", "--threads", 1)
    rows = json.loads(roikit("bench", case, *flags, "--layout", "nspc").stdout)
    assert {(r["layout"], r["out_layout"], r["precision"], r["threads"]) for r in rows} == {
        ("nspc", "nspc", "bf16", 1)
    }
    assert all(0 < row["ms"] <= row["median_ms"] and row["floor_ms"] > 0 for row in rows)
    assert len(rows) == 1 or all(row["implementation"] != "ref" for row in rows)
    mixed = json.loads(roikit("bench", case, *flags, "--out-layout", "ncsp", "--isa", "ref").stdout)
    assert [(row["implementation"], row["out_layout"]) for row in mixed] == [("ref", "ncsp")] * 4


def test_verbose_says_what_ran_and_why_not_more(case):
    done = roikit("run", case, "--out", case.parent / "out", "--isa", "ref", ROIKIT_VERBOSE="1")
    assert "roikit,skip,RoiAlign,jit_avx2," in done.stderr
    assert "roikit,exec,RoiAlign,ref,f32,ncsp>ncsp,2x3x4x5" in done.stderr


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("real", "integer"), [("<f8", "<i4"), ("<f2", ">i8"), (">f4", ">i4"), (">f8", "<i8")]
)
def test_npy_files_load_as_numpy_saves_them(case, version, order, real, integer):
    for i, (array, dtype) in enumerate([(X, real), (ROIS, real), (INDICES, integer)]):
        with open(case.parent / f"input{i}.npy", "wb") as file:
            np.lib.format.write_array(file, array.astype(dtype, order=order), version)
    np.testing.assert_array_equal(output_of(case), WANT)


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"PK\x03\x04 a zip file",
        npy_bytes(X)[:40],
        npy_bytes(X)[:-1],
        npy_bytes(X).replace(b"(2, 3, 4, 5), }       ", b"(2, 3, 4, 5000000000)}"),
        npy_bytes(X).replace(b"shape", b"shake"),
        npy_bytes(X.astype(np.complex64)),
        npy_bytes(np.array([None])),
    ],
    ids=range(8),
)
def test_a_broken_npy_file_is_named(case, content):
    (case.parent / "input0.npy").write_bytes(content)
    assert_refused(case, "input0.npy")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dialect": "onxx"}, ["onxx", "onnx"]),
        ({"op": None}, ["op", "missing"]),
        ({"atributes": {}}, ["atributes", "attributes"]),
        ({"attributes": {"mode": {}}}, ["mode"]),
        ({"inputs": ["absent.npy"]}, ["absent.npy"]),
        ({"inputs": "input0.npy"}, ["inputs", "list"]),
        ({"version": 3}, ["version", "3"]),
    ],
)
def test_a_bad_case_is_refused(case, changes, words):
    edit(case, **changes)
    assert_refused(case, *words)


@pytest.mark.parametrize(
    "text", ["", '{"op": ', "[]", '{"op": "a", "op": "b"}', "[" * 100000], ids=range(5)
)
def test_broken_json_is_refused(case, text):
    case.write_text(text)
    assert_refused(case, "case.json")


def test_a_bad_batch_index_is_refused(case):
    np.save(case.parent / "input2.npy", np.array([0, 2]))
    assert_refused(case, "batch_indices[1] is 2; must be in [0, 2)")


@pytest.mark.parametrize(
    "flags", [("--layout", "nwhc"), ("--precision", "i32"), ("--threads", "0"), ("--isa", "sse")]
)
def test_a_bad_flag_is_refused(case, flags):
    assert_refused(case, *flags, flags=flags)
