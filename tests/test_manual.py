"""The manual's links, and the pages that the code names, lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def leads_somewhere(page, anchor):
    """Anchors are made of headings as GitHub makes them."""
    if not (page.exists() and anchor):
        return page.exists()
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page.parent / link[0] if link[0] else page, link[1])] == []


def test_the_code_names_only_pages_that_exist():
    files = [ROOT / "Makefile", *ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.toml"), *ROOT.glob("benchmarks/*.py")]
    named = {each for file in files for each in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", file.read_text())}
    assert named
    assert [(page, anchor) for page, anchor in named if not leads_somewhere(ROOT / page, anchor)] == []
