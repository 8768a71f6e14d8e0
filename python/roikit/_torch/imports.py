"""Tells of modules as they are imported, and imports none itself.

The hooks that libraries offer go by exact names, and these modules are known by a pattern.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType


class _Watcher(MetaPathFinder):
    def __init__(self, names: re.Pattern[str], tell: Callable[[ModuleType], None]) -> None:
        self._names, self._tell = names, tell

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self._names.fullmatch(name):
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                self._tell(module)

            # Such a loader is made for its one module.
            spec.loader.exec_module = execute_and_tell  # type: ignore[method-assign]
        return spec


def watch(names: re.Pattern[str], tell: Callable[[ModuleType], None]) -> None:
    """Calls `tell` for each such module that is loaded, and from now on after each one's import."""
    sys.meta_path.insert(0, _Watcher(names, tell))
    for name, module in sys.modules.copy().items():
        if names.fullmatch(name) and module is not None:
            tell(module)
