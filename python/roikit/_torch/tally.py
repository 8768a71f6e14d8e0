"""Counts what the drop-in serves from Python, and all that it hands back."""

from __future__ import annotations

import collections
import threading

_MOST_REASONS = 100
"""Reasons quote shapes, so there could be no end of them."""

_served: collections.Counter[str] = collections.Counter()
_fallbacks: collections.Counter[tuple[str, str]] = collections.Counter()
_lock = threading.Lock()


class DeclinedError(Exception):
    """The call is its library's to serve, for the reason given."""


def count(name: str, calls: int = 1) -> None:
    with _lock:
        _served[name] += calls


def count_fallback(name: str, reason: str) -> None:
    with _lock:
        is_listed = (name, reason) in _fallbacks or len(_fallbacks) < _MOST_REASONS
        _fallbacks[name, reason if is_listed else "other reasons"] += 1


def read(reset: bool) -> tuple[dict[str, int], dict[tuple[str, str], int]]:
    with _lock:
        counts = dict(+_served), dict(_fallbacks)
        if reset:
            _served.clear()
            _fallbacks.clear()
    return counts
