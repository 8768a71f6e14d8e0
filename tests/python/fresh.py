"""Runs code in a new interpreter, with the package that is under test."""

import os
import subprocess
import sys
from pathlib import Path

import roikit


def python(code, *arguments, **variables):
    environment = os.environ | variables | {"PYTHONPATH": str(Path(roikit.__file__).parents[1])}
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout
