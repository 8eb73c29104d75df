"""The documentation's examples run, its excerpts are true, and its links lead somewhere."""

import linecache
import re
from pathlib import Path

import pytest

from ptoc.lowering.pipelines import Stage, passes_of

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*) ?(.*)\n([\s\S]*?)^```$", re.MULTILINE)
on_every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@on_every_page
def test_examples(page, tmp_path, monkeypatch, capsys):
    """A page's `python` blocks run in turn. A block with an expression after its language is an excerpt of that.

    There, `printed` is the output of the last `python` block.
    """
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {"__name__": "page"}
    for block in BLOCK.finditer(text):
        language, expression, body = block.groups()
        if language == "python":
            name = f"<{page.name}, line {text.count(chr(10), 0, block.start()) + 1}>"
            linecache.cache[name] = len(body), None, body.splitlines(keepends=True), name  # as a notebook does
            exec(compile(body, name, "exec"), namespace)
            namespace["printed"] = capsys.readouterr().out
        elif expression:
            check_excerpt(body, eval(expression, namespace))


def check_excerpt(excerpt, whole):
    lines = (line.strip() for line in whole.splitlines())
    for wanted in excerpt.splitlines():
        pattern = ".*".join(map(re.escape, wanted.strip().split("…")))
        assert any(re.fullmatch(pattern, line) for line in lines), f"no line like {wanted!r} comes next in\n{whole}"


@on_every_page
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@on_every_page
def test_anchors(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", BLOCK.sub("", page.read_text())):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if page.name != "README.md" and f"{page.name})" not in readme] == []


def test_every_pass_is_listed_in_order():
    listed = re.findall(r"\| `(pto-[\w-]+)` \|", (ROOT / "docs" / "passes.md").read_text())
    assert listed == [each.name for stage in Stage for each in passes_of(stage)]
