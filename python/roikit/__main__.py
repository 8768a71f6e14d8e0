"""The `roikit` command. It serves `convert` itself, and hands all else to the native program."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

from ._native import FOLDER


def _convert(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "roikit convert", description="Write a copy of a model in which roikit runs what it can."
    )
    parser.add_argument("model", type=Path, help="an ONNX model, or any file that OpenVINO reads")
    parser.add_argument("out", type=Path, help="FILE.xml for OpenVINO, or else for ONNX Runtime")
    given = parser.parse_args(arguments)
    if not given.model.is_file():
        raise ValueError(f"{given.model} is not a file")
    with tempfile.TemporaryDirectory(dir=given.out.parent) as folder:
        staged = Path(folder) / given.out.name
        if given.out.suffix == ".xml":
            from . import openvino as for_openvino

            model, report = for_openvino.convert(given.model)
            sys.modules["openvino"].save_model(model, staged, compress_to_fp16=False)
            library = for_openvino.library_path()
        else:
            from . import onnxruntime as for_onnxruntime
            from ._onnx import onnx

            model, report = for_onnxruntime.convert(given.model)
            too_large = sum(len(t.raw_data) for t in model.graph.initializer) > 2**30
            data = f"{staged.name}.data"
            onnx.save(model, staged, "protobuf", save_as_external_data=too_large, location=data)
            library = for_onnxruntime.library_path()
        for path in sorted(Path(folder).iterdir(), key=lambda path: path == staged):
            path.replace(given.out.parent / path.name)
    print(f"{report}\nThe engine must load {library}")


def main() -> int:
    arguments = sys.argv[1:]
    try:
        if arguments[:1] != ["convert"]:
            os.execv(FOLDER / "bin" / "roikit", ["roikit", *arguments])
        _convert(arguments[1:])
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        print(f"roikit: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
