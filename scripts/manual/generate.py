"""Rewrites the parts of the manual that are generated from the code and the catalogue.

Usage: python scripts/manual/generate.py [--check]

In a page, `<!-- generated: KIND [SUITE...] -->` and `<!-- end -->` enclose such a part. KIND names a function of
code_reference.py or, if suites follow, of catalog_tables.py, frontier_curves.py or agent_ladder.py.
With --check nothing is written, and the exit status is 1 if a page is out of date.
"""

import re
import sys
from pathlib import Path

import agent_ladder
import catalog_tables
import code_reference
import frontier_curves

from proctor.tasks.catalog import load_tasks

DOCS = Path(__file__).parents[2] / "docs"
REGION = re.compile(r"(<!-- generated: (\w+)([\w /-]*) -->\n).*?(<!-- end -->)", re.DOTALL)


def render(region: re.Match[str]) -> str:
    opening, kind, suites, closing = region.groups()
    if kind in ("curves", "solving_times"):
        text = getattr(frontier_curves, kind)(load_tasks(suites.split()))
    elif kind == "ladder":
        text = agent_ladder.ladder({suite: load_tasks([suite]) for suite in suites.split()})
    elif suites:
        text = code_reference.table(*getattr(catalog_tables, kind)(load_tasks(suites.split())))
    else:
        text = getattr(code_reference, kind)()
    return f"{opening}\n{text}\n\n{closing}"


def main() -> int:
    check = "--check" in sys.argv
    stale = []
    for page in sorted(DOCS.rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        current = REGION.sub(render, text)
        if current == text:
            continue
        stale.append(page.name)
        if not check:
            page.write_text(current, encoding="utf-8")
    if stale and check:
        print(f"Out of date: {', '.join(stale)}. Run `make docs-tables`.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
