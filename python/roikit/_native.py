"""Finds and loads the package's native files."""

import contextlib
import ctypes
import importlib.util
from pathlib import Path

FOLDER = Path(__file__).parent


def share_tbb_with_openvino() -> None:
    """Loads OpenVINO's TBB, if that is installed, in place of the one in this package.

    The first TBB to be loaded serves the whole process. roikit asks little of it, but OpenVINO may
    need all of its own version.
    """
    with contextlib.suppress(ImportError, ValueError, OSError):
        spec = importlib.util.find_spec("openvino")
        if spec is not None and spec.origin is not None:
            ctypes.CDLL(str(Path(spec.origin).parent / "libs" / "libtbb.so.12"))


def count_of(library: str, function: str) -> int:
    """Reads a counter of one of the engines' libraries."""
    read = ctypes.CDLL(library)[function]
    read.restype = ctypes.c_uint64
    return int(read())


share_tbb_with_openvino()
