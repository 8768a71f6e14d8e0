"""Cases in memory, and the `roikit` program run on them."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Runner = Callable[[], list[Array]]
"""One call of an operator that an engine has prepared."""

PROGRAM = Path(os.environ.get("ROIKIT", Path(__file__).parents[2] / "build" / "roikit"))


@dataclass
class Case:
    op: str
    dialect: str
    attributes: dict[str, Any]
    inputs: list[Array] = field(repr=False)

    @staticmethod
    def load(path: Path) -> Case:
        file = json.loads(path.read_text(encoding="utf-8-sig"))
        random = np.random.default_rng(0)
        inputs = [
            np.load(path.parent / entry)
            if isinstance(entry, str)
            else random.standard_normal(entry["normal"], dtype=np.float32)
            for entry in file["inputs"]
        ]
        inputs = [a.astype(np.float32, order="C") if a.dtype.kind == "f" else a for a in inputs]
        return Case(file["op"], file["dialect"], file.get("attributes", {}), inputs)

    def save(self, folder: Path) -> Path:
        names = [f"input{i}.npy" for i in range(len(self.inputs))]
        for name, array in zip(names, self.inputs, strict=True):
            np.save(folder / name, array)
        file = {"op": self.op, "dialect": self.dialect, "attributes": self.attributes}
        path = folder / "case.json"
        path.write_text(json.dumps(file | {"inputs": names}))
        return path


def roikit(*arguments: object) -> str:
    """Runs the program, and returns what it printed."""
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip() or f"roikit ended with status {done.returncode}")
    return done.stdout


def run_roikit(case: Case, *flags: str) -> list[Array]:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        roikit("run", case.save(Path(name)), "--out", out, *flags)
        return [np.load(path) for path in sorted(out.iterdir())]
