"""Files in version 1 of their formats still open, and give the answers stored beside them.

Release e7cdefb wrote those answers and the saved run. They are never written again.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from program import roikit

STORED = Path(__file__).parents[1] / "stored" / "v1"


def test_the_cases_pass():
    done = roikit("check", STORED / "case", "--device", "cpu")
    assert done.stdout.splitlines()[-1] == "3 passed, 0 failed, 0 skipped", done.stdout


@pytest.mark.parametrize("name", ["workload/pooling", "graph/joined", "graph/yolov5"])
def test_a_run_gives_the_stored_answer(tmp_path, name):
    done = roikit("run", STORED / f"{name}.json", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    wanted = sorted((STORED / name).iterdir())
    assert sorted(path.name for path in tmp_path.iterdir()) == [path.name for path in wanted]
    for path in wanted:
        got, want = np.load(tmp_path / path.name), np.load(path)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-5, strict=True)


def test_every_row_of_a_saved_run_finds_its_match():
    saved = STORED / "run" / "bench.json"
    files = [STORED / "workload" / "pooling.json", STORED / "graph" / "joined.json"]
    flags = ["--isa", "ref", "--device", "cpu", "--layout", "ncsp", "--precision", "f32"]
    done = roikit("bench", *files, *flags, "--threads", 1, "--compare", saved)
    assert done.returncode in (0, 1), done.stderr  # this machine may be the slower one
    *matched, unmatched = [
        int(part.split()[0]) for part in done.stdout.splitlines()[-1].split(", ", 3)
    ]
    assert (sum(matched), unmatched) == (len(json.loads(saved.read_text())), 0)
