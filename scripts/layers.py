"""Checks the includes of the files named on the command line against docs/architecture.md."""

import re
import sys
from pathlib import Path

LAYERS = ["include", "base", "jit", "layouts", "runtime", "nodes", "src", "perf", "cli"]
"""Each may include itself and those before it."""
BINDINGS = ["plugins", "python"]
FOR_BINDINGS = ("include/", "base/", "runtime/host/")
X86_HEADER = re.compile(r"xbyak/|\w*intrin\.h$|cpuid\.h$")
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)


def in_checkout(header: str) -> str:
    """Public headers, and sources that CMake embeds, are included by another name."""
    return f"include/{header}" if header.startswith("roikit/") else header.removeprefix("embedded/")


def layer_of(path: str) -> str:
    return path.partition("/")[0]


def family_of(path: str) -> str | None:
    match = re.match(r"nodes/(\w+)/", path)
    return match[1] if match else None


def broken_rule(file: str, header: str) -> str | None:
    own, other = layer_of(file), layer_of(header)
    # The memory floor is measured with the widest loads there are, so perf is exempt.
    if X86_HEADER.match(header) and own != "perf" and not file.startswith("jit/x86/"):
        return "only jit/x86 may name an x86 header"
    if other == own:
        family = family_of(header)
        return (
            "no family may be included from outside"
            if family and family != family_of(file)
            else None
        )
    if other not in LAYERS + BINDINGS:
        return None
    if own in BINDINGS:
        return None if header.startswith(FOR_BINDINGS) else f"a binding uses only {FOR_BINDINGS}"
    if other in BINDINGS or LAYERS.index(other) > LAYERS.index(own):
        return f"{other} is not below {own}"
    return None


def main(files: list[str]) -> int:
    complaints = [
        f"{file} includes {header}: {rule}"
        for file in files
        if layer_of(file) in LAYERS + BINDINGS
        for header in INCLUDE.findall(Path(file).read_text(encoding="utf-8"))
        if (rule := broken_rule(file, in_checkout(header)))
    ]
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
