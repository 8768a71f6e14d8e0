"""The manual's examples run as printed, its links resolve, and its index of operators is whole."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from models import write_models
from peers.case import PROGRAM

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page, language):
    return [token for token in tokens_of(page) if token.type == "fence" and token.info == language]


def each_page(language=None):
    pages = [page for page in PAGES if language is None or blocks_of(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def shown_output(page, block):
    """A program's output is the next fenced block, if that is one of `text`."""
    later = (t for t in tokens_of(page) if t.type == "fence" and t.map[0] > block.map[0])
    following = next(later, None)
    return following.content.split() if following and following.info == "text" else []


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@each_page("pycon")
def test_a_pages_session_gives_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "engines.md":
        write_models()
        import roikit.torch

        roikit.torch.stats(reset=True)  # other tests may have run in this process
    runner, names = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE), {}
    for block in blocks_of(page, "pycon"):
        first_line = block.map[0] + 1
        session = doctest.DocTestParser().get_doctest(
            block.content, names, page.name, str(page), first_line
        )
        assert session.examples
        # Importing Ultralytics, as other tests do, changes how NumPy prints.
        with np.printoptions(formatter=None, linewidth=75):
            runner.run(session, clear_globs=False)
        names = session.globs
    assert runner.failures == 0


@each_page("python")
def test_a_python_program_prints_what_is_shown(page, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    for block in blocks_of(page, "python"):
        printed = output_of(sys.executable, "-c", block.content, env=environment, cwd=tmp_path)
        assert printed.split() == shown_output(page, block)


def test_the_readmes_cpp_program_prints_what_is_shown(tmp_path):
    readme = ROOT / "README.md"
    [block] = blocks_of(readme, "cpp")
    source, program = tmp_path / "example.cpp", tmp_path / "example"
    source.write_text(block.content, encoding="utf-8")
    flags = ["-std=c++20", "-Wall", "-Werror", f"-I{ROOT / 'include'}"]
    libraries = [BUILD / "libroikit.a", "-ltbb", "-ldnnl", "-ldl", "-lrt", "-lpthread"]
    output_of("g++", *flags, source, "-o", program, *libraries)
    assert output_of(program).split() == shown_output(readme, block)


def anchors_of(page):
    """GitHub's names for the headings."""
    tokens = tokens_of(page)
    titles = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page()
def test_relative_links_resolve(page):
    spans = [span for token in tokens_of(page) for span in token.children or ()]
    for link in filter(None, (span.attrGet("href") or span.attrGet("src") for span in spans)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_index_has_every_operator_and_dialect():
    listing = output_of(PROGRAM, "info").partition("Operators and dialects:\n")[2]
    built = {op: set(rest) for op, *rest in (re.findall(r"\w+", x) for x in listing.splitlines())}
    index = (ROOT / "docs" / "operators.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \[(\w+)\]\(operators/.*?\) \|.*?\| (.*?) \|", index, re.MULTILINE)
    assert built
    assert {op: set(dialects.split(", ")) for op, dialects in rows} == built
