"""Extensions are found by name, loaded late, and never imported because some text spells a module."""

import subprocess
import sys

import pytest

from proctor import ProctorError
from proctor.core.registry import Plugin, Registry
from support import commands

SHAPES = Registry("shape", "proctor.shapes", {"tau": "math:tau", "one": 1})
HELLO = """
    def hello(name: str = "world") -> None:
        "Greet someone."
        print("hello", name)
"""


def test_built_in_values_and_references():
    assert (SHAPES.get("one"), SHAPES.get("tau")) == (1, 6.283185307179586)
    assert SHAPES.plugin("tau") is None


def test_a_package_is_listed_without_being_imported(install):
    install("acme-shapes", {"proctor.shapes": {"square": "acme_shapes:SIDES"}}, {"acme_shapes": "SIDES = 4"}, "2.5")
    assert SHAPES.names() == ["tau", "one", "square"]
    assert SHAPES.plugin("square") == Plugin("proctor.shapes", "square", "acme-shapes", "2.5")
    assert "acme_shapes" not in sys.modules
    assert SHAPES.get("square") == 4


def test_a_package_cannot_change_what_a_built_in_name_means(install):
    install("acme", {"proctor.shapes": {"one": "math:pi"}})
    assert (SHAPES.get("one"), SHAPES.plugin("one")) == (1, None)


@pytest.mark.parametrize("name", ["math:pi", "math.pi", "math", ""])
def test_a_name_is_never_an_import_path(name):
    assert SHAPES.find(name) is None


def test_an_unknown_name_is_told_the_choices():
    with pytest.raises(ProctorError, match=r"no shape 'taus'.*Did you mean 'tau'.*Choose from: tau, one"):
        SHAPES.get("taus")


def test_two_packages_with_one_name_are_refused(install):
    install("first", {"proctor.shapes": {"round": "math:pi"}})
    install("second", {"proctor.shapes": {"round": "math:e"}})
    with pytest.raises(ProctorError, match="Both first and second add the shape 'round'"):
        SHAPES.get("round")


def test_a_package_adds_commands(install):
    install("acme", {"proctor.commands": {"hello": "acme:hello", "task.hello": "acme:hello"}}, {"acme": HELLO})
    assert commands.proctor("hello", "--name", "you").out == "hello you\n"
    assert commands.proctor("task", "hello").out == "hello world\n"
    assert [(each["name"], each["distribution"]) for each in commands.proctor("plugins", "--json").json] == [
        ("hello", "acme"),
        ("task.hello", "acme"),
    ]


def test_a_broken_package_is_named_and_breaks_nothing_else(install):
    install("acme", {"proctor.commands": {"hello": "acme:hello"}}, {"acme": "import not_installed"})
    broken = commands.proctor("hello")
    assert broken.status == 2
    assert "'hello' of acme 1.0 cannot be loaded: ModuleNotFoundError" in broken.err
    assert commands.proctor("agents").status == commands.proctor("--help").status == 0


def test_a_broken_subcommand_leaves_the_others_of_its_group(install):
    entries = {"task.hello": "acme:hello", "task.broken": "nowhere:broken", "stray.hello": "acme:hello"}
    install("acme", {"proctor.commands": entries}, {"acme": HELLO})
    assert commands.proctor("task", "hello").out == "hello world\n"
    assert "Greet someone" in commands.proctor("task", "--help").out
    assert "'task.broken' of acme 1.0 cannot be loaded" in commands.proctor("task", "broken").err
    assert "'stray', which is no group" in commands.proctor("stray", "hello").err


def test_help_scans_no_installed_package():
    code = "from proctor.cli.app import run_command; from proctor.core import registry; run_command(['--help']); "
    code += "print(registry._installed.cache_info().misses)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("\n0\n")


@pytest.mark.parametrize("words", [("--verbose", "hello"), ("hello", "--verbose")])
def test_verbose_logs_to_standard_error(install, words):
    source = """
        import logging
        def hello() -> None:
            logging.getLogger("proctor.acme").info("a step")
    """
    install("acme", {"proctor.commands": {"hello": "acme:hello"}}, {"acme": source})
    assert commands.proctor("hello").err == ""
    loud = commands.proctor(*words)
    assert (loud.out, loud.err.count("INFO proctor.acme: a step")) == ("", 1)
