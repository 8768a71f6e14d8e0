"""The check of the layers finds each kind of include that the architecture page rules out."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "scripts" / "layers.py"


@pytest.mark.parametrize(
    ("file", "include", "is_allowed"),
    [
        ("nodes/pooling/a.cpp", '"runtime/operator.hpp"', True),
        ("nodes/pooling/a.cpp", '"nodes/boxes.hpp"', True),
        ("python/core/a.cpp", '"runtime/host/call.hpp"', True),
        ("jit/x86/a.cpp", "<immintrin.h>", True),
        ("include/roikit/a.hpp", '"base/fail.hpp"', False),
        ("runtime/a.cpp", '"nodes/registry.hpp"', False),
        ("nodes/pooling/a.cpp", '"nodes/selection/plan.hpp"', False),
        ("python/core/a.cpp", '"runtime/operator.hpp"', False),
        ("layouts/a.cpp", "<xbyak/xbyak.h>", False),
    ],
)
def test_an_include(file, include, is_allowed, tmp_path):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {include}\n")
    done = subprocess.run(
        [sys.executable, CHECK, file], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode == 0, file not in done.stderr) == (is_allowed, is_allowed)
