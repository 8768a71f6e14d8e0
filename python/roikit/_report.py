"""What a conversion did to a model."""

from __future__ import annotations

import re
from typing import NamedTuple

NOT_REPLACED = "the drop-in does not replace this operator"
NO_VECTOR_CODE = "roikit has only plain loops on this CPU"

# Vendors add operators of their own, so they are known by the words in their names.
_HEAD_WORDS = re.compile(
    r"Ro[iI]|ROI|(?<![a-z])(ps)?roi"
    r"|(?i:nms|suppression|prior_?(box|grid)|detection|detectron|proposal|yolo|crop_?and_?resize)"
)


def is_head_operator(name: str) -> bool:
    """Whether an engine's operator is one of a detector's head, and so belongs in a report."""
    return _HEAD_WORDS.search(name) is not None


class Report(NamedTuple):
    """Printing it gives a line for each node."""

    replaced: list[tuple[str, str]]
    """The operation and name of each node or stage that roikit now runs."""
    left: list[tuple[str, str, str]]
    """The operation, name and reason of each head's node or stage that the engine still runs."""

    def __str__(self) -> str:
        return "\n".join(
            [
                *(f"replaced {op} {name}" for op, name in self.replaced),
                *(f"left {op} {name}: {why}" for op, name, why in self.left),
                *([] if self.replaced else ["nothing was replaced, so the model runs as it did"]),
                f"{len(self.replaced)} replaced, {len(self.left)} left",
            ]
        )
