"""Draws compare.py's results: how many times faster than the fastest peer, on a log scale."""

from __future__ import annotations

import math
from html import escape
from typing import Any

LEFT, WIDTH, TOP, ROW = 170, 520, 46, 30
PLANAR, BEST = "#2f7ed8", "#f0a030"


def chart(results: list[dict[str, Any]]) -> str:
    rows = [
        (
            r["workload"],
            r["best_layout"],
            {k: min(r["peer_ms"].values()) / ms for k, ms in r["roikit_ms"].items()},
        )
        for r in results
        if r["peer_ms"]
    ]
    ratios = [ratio for *_, own in rows for ratio in own.values()]
    least, most = min([1.0, *ratios]), max([10.0, *ratios])
    bottom = TOP + ROW * len(rows)

    def x(ratio: float) -> float:
        return round(LEFT + WIDTH * math.log(ratio / least) / math.log(most / least), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 110}" '
        f'height="{bottom + 24}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-size="14">Times as fast as the fastest engine:'
        f' <tspan fill="{PLANAR}">planar</tspan>, and '
        f'<tspan fill="{BEST}">the best layout</tspan></text>',
    ]
    for tick in (t for t in (1, 2, 5, 10, 20, 50, 100, 200, 500) if t <= most):
        parts.append(f'<path d="M{x(tick)} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
    for i, (name, best, own) in enumerate(rows):
        top = TOP + ROW * i
        parts.append(f'<text x="{LEFT - 8}" y="{top + 15}" text-anchor="end">{escape(name)}</text>')
        bars = (
            [("ncsp", PLANAR, top + 6)]
            if best == "ncsp"
            else [("ncsp", PLANAR, top), (best, BEST, top + 12)]
        )
        for layout, colour, y in bars:
            end, label = x(own[layout]), "" if layout == "ncsp" else f" {layout}"
            parts.append(f'<path d="M{x(1)} {y}H{end}v11H{x(1)}z" fill="{colour}"/>')
            text = f"{own[layout]:.{0 if own[layout] >= 10 else 1}f}{label}"
            parts.append(
                f'<text x="{max(end, x(1)) + 4:.1f}" y="{y + 10}" font-size="11">{text}</text>'
            )
    return "\n".join([*parts, "</svg>\n"])
