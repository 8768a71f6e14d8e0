"""What a conversion did to a model."""

from __future__ import annotations

from typing import NamedTuple


class Report(NamedTuple):
    """Printing it gives a line for each node."""

    replaced: list[tuple[str, str]]
    """The operation and name of each node that roikit now runs."""
    left: list[tuple[str, str, str]]
    """The operation, name and reason of each that it has an operator for, but cannot serve."""

    def __str__(self) -> str:
        return "\n".join(
            [
                *(f"replaced {op} {name}" for op, name in self.replaced),
                *(f"left {op} {name}: {why}" for op, name, why in self.left),
                f"{len(self.replaced)} replaced, {len(self.left)} left",
            ]
        )
