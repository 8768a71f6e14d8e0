"""Finds and loads the package's native files."""

import ctypes
import os
from pathlib import Path

FOLDER = Path(__file__).parent
ONNXRUNTIME_LIBRARY = str(FOLDER / "lib" / "libroikit_onnxruntime.so")


def _load_tbb() -> None:
    """The first TBB to be loaded serves the whole process, so it should be this current one.

    One that is loaded already stays the only one: roikit asks little of it.
    """
    try:
        ctypes.CDLL("libtbb.so.12", os.RTLD_NOLOAD)
    except OSError:
        ctypes.CDLL(str(FOLDER / "lib" / "libtbb.so.12"))


def count_of(library: str, function: str) -> int:
    """Reads a counter of one of the engines' libraries."""
    read = ctypes.CDLL(library)[function]
    read.restype = ctypes.c_uint64
    return int(read())


_load_tbb()
