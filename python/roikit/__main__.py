"""The `roikit` command. The native program does all but `convert` and `bench --model`."""

from __future__ import annotations

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ._convert import convert
from ._native import FOLDER
from ._samples import USUAL_ROIS, USUAL_SHAPE, SampleRequest

_PROGRAM = FOLDER / "bin" / "roikit"
_STANDARD_OUTPUT = 1


def _say(text: str) -> None:
    """Writes to standard output now, so that a failure is the command's."""
    if sys.stdout is None:
        raise OSError("cannot write to standard output: it is closed")
    try:
        print(text, flush=True)
    except OSError as error:
        # Python would try again as it exits, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(f"cannot write to standard output: {error.strerror}") from None


class _Parser(argparse.ArgumentParser):
    """argparse's own would hide a failed write of its help."""

    def print_help(self, file: object = None) -> None:
        _say(self.format_help().rstrip())


def _is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(_STANDARD_OUTPUT))
    except OSError:
        return False


def _convert(arguments: list[str]) -> int:
    parser = _Parser(
        "roikit convert", description="Write a copy of a model in which roikit runs what it can."
    )
    parser.add_argument("model", type=Path, help="an ONNX model, or any file that OpenVINO reads")
    parser.add_argument("out", type=Path, help="FILE.xml for OpenVINO, or else for ONNX Runtime")
    parser.add_argument(
        "--check", action="store_true", help="then run both models, and compare them"
    )
    _add_sample_flags(parser)
    given = parser.parse_args(arguments)
    request = _sample_request(given)
    if given.input and not given.check:
        raise ValueError("--input is given; it is for --check")
    if given.check and given.out.exists() and not given.out.is_file():
        raise ValueError(f"{given.out} is not a regular file; --check must read it back")
    model_is_printed = _is_standard_output(given.out)
    report, library = convert(given.model, given.out)
    text = f"{report}\nThe engine must load {library}"
    say = functools.partial(print, file=sys.stderr) if model_is_printed else _say
    say(text)
    if not given.check:
        return 0
    from ._comparison import compare

    text, agree = compare(given.model, given.out, request)
    say(text)
    return 0 if agree else 1


def _shape(text: str) -> list[int]:
    sizes = text.lower().replace(",", "x").split("x")
    if len(sizes) != 4 or not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise argparse.ArgumentTypeError(f"it is {text!r}; must be like 1x256x200x304")
    return [int(size) for size in sizes]


def _add_sample_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE.npy")
    parser.add_argument(
        "--shape", type=_shape, default=list(USUAL_SHAPE), help="for the free sizes of drawn inputs"
    )
    parser.add_argument("--rois", type=int, default=USUAL_ROIS, help="likewise")


def _sample_request(given: argparse.Namespace) -> SampleRequest:
    if not 1 <= given.rois <= 10**7:
        raise ValueError(f"--rois is {given.rois}; must be in [1, 10000000]")
    return SampleRequest(given.input, given.shape, given.rois)


def _bench_model(arguments: list[str]) -> int:
    from ._model_bench import write_graph

    parser = _Parser("roikit bench", allow_abbrev=False)
    parser.add_argument("--model", "--onnx", type=Path, required=True)
    _add_sample_flags(parser)
    given, rest = parser.parse_known_args(arguments)
    request = _sample_request(given)
    with tempfile.TemporaryDirectory() as folder:
        graph = write_graph(given.model, Path(folder), request)
        return subprocess.run([_PROGRAM, "bench", graph, *rest], check=False).returncode


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    try:
        flags = {argument.partition("=")[0] for argument in arguments}
        if command == "bench" and flags & {"--model", "--onnx"}:
            return _bench_model(arguments)
        if command != "convert":
            if command in ("-h", "--help"):
                _say("Beside the commands below: roikit convert MODEL OUT\n")
            os.execv(_PROGRAM, ["roikit", *sys.argv[1:]])
        return _convert(arguments)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        print(f"roikit: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
