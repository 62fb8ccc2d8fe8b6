"""The tables of docs/compatibility.md, which the tests check, or with UPDATE_GOLDEN=1 write."""

import fcntl
import os
import re

from support.paths import ROOT
from support.provider import FLAGSHIPS, RULES

PAGE = ROOT / "docs/compatibility.md"
AGENTS = ["react", "planner", "tree", "aide", "claude-code", "codex", "mini-swe-agent", "openhands"]


def check_cell(agent, service, outcome):
    def with_outcome(rows):
        cells = {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}
        cells.setdefault(_model(service), {})[f"`{agent}`"] = outcome
        return _matrix(cells)

    _check("matrix", with_outcome)


def check_rules():
    rows = [[rule.text, _services(rule), ", ".join(rule.apis), rule.source] for rule in RULES]
    _check("rules", lambda _: [["Rule", "Providers", "APIs", "Source"], *rows])


def read_table(name):
    return _rows(_region(name).search(PAGE.read_text())[2])


def _model(service):
    return f"`{service}/{FLAGSHIPS[service]}`"


def _matrix(cells):
    columns = [f"`{agent}`" for agent in AGENTS]
    rows = [[model, *(cells.get(model, {}).get(each, "") for each in columns)] for model in map(_model, FLAGSHIPS)]
    return [["`--model`", *columns], *rows]


def _services(rule):
    names = [name for name in FLAGSHIPS if name in rule.services]
    return "all" if len(names) == len(FLAGSHIPS) else ", ".join(names)


def _region(name):
    return re.compile(rf"(<!-- tested: {name} -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def _rows(table):
    lines = [line for line in table.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def _check(name, change):
    """`change` gives the rows that the table should have, from those that it has."""
    is_update = os.environ.get("UPDATE_GOLDEN") == "1"
    with PAGE.open("r+" if is_update else "r") as page:
        fcntl.flock(page, fcntl.LOCK_EX)  # cells may run at once
        text = page.read()
        stated = _rows(_region(name).search(text)[2])
        rows = [[" ".join(cell.replace("|", r"\|").split()) for cell in row] for row in change(stated)]
        if not is_update:
            assert stated == rows, f"{PAGE.name} is out of date. If this is meant, run again with UPDATE_GOLDEN=1."
            return
        head, *body = (f"| {' | '.join(row)} |" for row in rows)
        table = "\n".join([head, "|---" * len(rows[0]) + "|", *body])
        page.seek(0)
        page.write(_region(name).sub(lambda found: f"{found[1]}\n{table}\n\n{found[3]}", text))
        page.truncate()
