"""The guides work as pasted, every other command in the manual parses, and links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from proctor.cli.app import build_app
from support.paths import ROOT
from support.provider import Provider, Reply

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

GUIDE_OUTPUT = {
    "run-an-agent": [r"concrete-strength +3 +finished +rmse ↓ +[\d.]+ +yes", "weights:", "is ahead of 'sample'"],
    "make-a-task": ["extra.csv", "The check failed, as it should.", "rents-missing"],
    "check-a-result": [
        "theirs.tar.gz: verified",
        "The time limit was 90s",
        "Verification failed, as it should.",
        "Reproduced byte for byte",
        "needs review",
        "answer-search",
        "The audit flagged it, as it should.",
    ],
}
"""Patterns for what each guide says that its commands print."""


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda guide: guide.stem)
def test_a_guide_works_as_pasted(guide, catalog_home):
    submit = "cp /home/data/sample_submission.csv /home/submission/submission.csv"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with Provider([Reply(calls=[("shell", {"command": submit})]), Reply(calls=[("end", {})])]) as provider:
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", "".join(code_blocks(guide, "sh"))],
            env={**os.environ, **provider.env, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [pattern for pattern in GUIDE_OUTPUT[guide.stem] if not re.search(pattern, done.stdout)] == [], done.stdout
    assert bool(provider.requests) == ("--model openai/" in guide.read_text())


def command_lines(page):
    """The arguments of each `proctor` command in a page's shell blocks, and in its inline code if that has a flag."""
    shell = "".join(code_blocks(page, "(?:sh|console)")).replace("\\\n", " ")
    lines = [line for line in shell.splitlines() if re.search(r"(?<![\w-])proctor ", line)]
    handwritten = re.sub(r"<!-- generated: .*?<!-- end -->", "", prose(page), flags=re.DOTALL)
    lines += re.findall(r"`(proctor [^`]*--[^`]*)`", handwritten)
    for line in lines:
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        arguments = None
        for word in [*words, ";"]:
            if word == "proctor":
                arguments = []
            elif arguments is not None and word[:1] in ";|&)>":
                yield arguments
                arguments = None
            elif arguments is not None:
                arguments.append(word)


@pytest.fixture(scope="module")
def cli():
    return typer.main.get_command(build_app())


def parse_error(command, arguments):
    """Parses without converting values, since the manual's placeholders are not numbers or existing files."""
    while hasattr(command, "commands") and not arguments[0].startswith("-"):
        name, *arguments = arguments
        if name not in command.commands:
            return f"no command {name}"
        command = command.commands[name]
    try:
        _, extra, _ = command.make_parser(command.context_class(command)).parse_args(list(arguments))
    except typer.TyperException as error:
        return error.format_message()
    return f"extra arguments {extra}" if extra else None


@each_page
def test_commands_parse(page, cli):
    errors = {shlex.join(arguments): parse_error(cli, arguments) for arguments in command_lines(page)}
    assert {line: error for line, error in errors.items() if error} == {}


@pytest.mark.parametrize("line", ["rnu quick", "task nwe a.csv", "run quick --sedes 3", "resume a b", "run --agent"])
def test_a_wrong_command_is_noticed(line, cli, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\necho hi | X=1 proctor {line}    # a comment\n```\n")
    [arguments] = command_lines(page)
    assert parse_error(cli, arguments)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def leads_somewhere(page, anchor):
    """Anchors are made of headings as GitHub makes them. `make docs` checks those of the site."""
    if not (page.exists() and anchor):
        return page.exists()
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page.parent / link[0] if link[0] else page, link[1])] == []


def test_the_code_names_only_pages_that_exist():
    files = [ROOT / "Makefile", *ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.toml"), *ROOT.glob("benchmarks/*.py")]
    named = {each for file in files for each in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", file.read_text())}
    assert named
    assert [(page, anchor) for page, anchor in named if not leads_somewhere(ROOT / page, anchor)] == []
