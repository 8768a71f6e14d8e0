"""The `roikit` command. The native program does all but `convert` and `bench --onnx`."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ._native import FOLDER

_PROGRAM = FOLDER / "bin" / "roikit"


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


def _shape(text: str) -> list[int]:
    sizes = text.lower().replace(",", "x").split("x")
    if len(sizes) != 4 or not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise argparse.ArgumentTypeError(f"it is {text!r}; must be like 1x256x200x304")
    return [int(size) for size in sizes]


def _bench_onnx(arguments: list[str]) -> int:
    from ._onnx_workloads import write_workloads

    parser = argparse.ArgumentParser("roikit bench", allow_abbrev=False)
    parser.add_argument("--onnx", type=Path, required=True)
    parser.add_argument("--shape", type=_shape, help="for the sizes that the model leaves free")
    parser.add_argument("--rois", type=int, default=1000, help="likewise")
    given, rest = parser.parse_known_args(arguments)
    if not 1 <= given.rois <= 10**7:
        raise ValueError(f"--rois is {given.rois}; must be in [1, 10000000]")
    with tempfile.TemporaryDirectory() as folder:
        paths = write_workloads(given.onnx, Path(folder), given.shape, given.rois)
        return subprocess.run([_PROGRAM, "bench", *paths, *rest], check=False).returncode


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    try:
        if command == "bench" and any(a.partition("=")[0] == "--onnx" for a in arguments):
            return _bench_onnx(arguments)
        if command != "convert":
            if command in ("-h", "--help"):
                print("Beside the commands below: roikit convert MODEL OUT\n", flush=True)
            os.execv(_PROGRAM, ["roikit", *sys.argv[1:]])
        _convert(arguments)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        print(f"roikit: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
