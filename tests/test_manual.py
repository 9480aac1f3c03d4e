"""The manual's code runs, prints what it says, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_the_code_runs_and_prints_what_it_says(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code := code_of(page), "utf-8")
    runpy.run_path("page.py", run_name="__main__")
    printed = capsys.readouterr().out.splitlines()
    assert set(re.findall(r"# prints: (.*)", code)) <= set(printed)
    assert all(line in page.read_text("utf-8") for line in printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        text = (page.parent / name if name else page).read_text("utf-8", "replace")  # or a picture
        headings = [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in re.findall("#+ (.*)", text)
        ]
        assert not anchor or anchor in headings


def test_the_api_page_has_every_public_name():
    listed = set(re.findall(r"`\.?(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    pinned = (ROOT / "tests/public_api.txt").read_text("utf-8")
    assert not set(re.findall(r"^[\w.]+\.(\w+)", pinned, re.MULTILINE)) - listed


def test_the_architecture_names_files_that_exist():
    """A column headed "in `folder/`" lists that folder's modules and folders."""
    named = []
    for table in re.findall(r"(?:\|.*\n)+", (ROOT / "docs/architecture.md").read_text("utf-8")):
        for head, *cells in zip(*(row.split("|") for row in table.splitlines()), strict=True):
            if folder := re.fullmatch(" in `(.*)` ", head):
                named += [folder[1] + name for name in re.findall("`(.*?)`", "".join(cells))]
    assert named
    assert not [x for x in named if not (ROOT / (x if x.endswith("/") else f"{x}.py")).exists()]
