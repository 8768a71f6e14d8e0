#!/usr/bin/env python3
"""Fits the prices of nodes/pooling/cpu/prices.hpp to this machine, and prints the new table.

It times every route of the pooling kernels on drawn shapes, and solves for the prices that give
the least relative error. It also says how often each route wins, and how well the old prices and
the new ones choose, on shapes that the fit has not seen. Build roikit_route_times first.
"""

from __future__ import annotations

import argparse
import collections
import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

ROOT = Path(__file__).resolve().parents[1]
TABLE = ROOT / "nodes/pooling/cpu/prices.hpp"
PRICE = re.compile(r"PRICE\((\w+), ([\d.]+)\)")
CYCLES_A_MICROSECOND = 3000
"""As in nodes/pooling/cpu/driver.cpp."""

Timed = dict[str, Any]
Prices = NDArray[np.float64]


def fit(rows: list[Timed], old: Prices) -> Prices:
    """Work that no shape has keeps its price."""
    work = np.array([[*row["work"], 1] for row in rows])  # the last is the cost of any call
    cycles = np.array([row["us"] for row in rows]) * CYCLES_A_MICROSECOND
    scale = cycles
    # Errors relative to the times alone would favour low estimates.
    for _ in range(5):
        prices = nnls(work / scale[:, None], cycles / scale)[0]
        scale = np.sqrt(cycles * (work @ prices))
    return np.where(work[:, :-1].any(0), prices[:-1], old)


def grouped(rows: list[Timed], key: Callable[[Timed], object]) -> list[list[Timed]]:
    groups = collections.defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def share_chosen_well(groups: list[list[Timed]], prices: Prices) -> float:
    """How often the cheapest by these prices is within 15% of the fastest."""
    well = [
        min(group, key=lambda row: prices @ row["work"])["us"]
        <= 1.15 * min(row["us"] for row in group)
        for group in groups
    ]
    return float(np.mean(well))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=ROOT / "build/perf/roikit_route_times")
    parser.add_argument("--shapes", type=int, default=600, help="how many to draw")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    command = [arguments.program, str(arguments.shapes), str(arguments.seed)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    shapes = grouped([json.loads(line) for line in lines.splitlines()], lambda row: row["shape"])
    unseen = shapes[::4]

    table = TABLE.read_text()
    old = np.array([float(cycles) for _, cycles in PRICE.findall(table)])
    new = fit([row for i, shape in enumerate(shapes) if i % 4 != 0 for row in shape], old)
    values = iter(new)
    print(PRICE.sub(lambda found: f"PRICE({found[1]}, {round(next(values), 2):g})", table))

    calls = [call for shape in unseen for call in grouped(shape, lambda row: row["layout"])]
    for what, groups in (("route", calls), ("layout and route", unseen)):
        before, after = (share_chosen_well(groups, prices) for prices in (old, new))
        print(f"The {what} is within 15% of the fastest: {before:.0%} before, {after:.0%} now")
    wins = collections.Counter(min(call, key=lambda row: row["us"])["route"] for call in calls)
    print("Wins:", dict(wins))


if __name__ == "__main__":
    main()
