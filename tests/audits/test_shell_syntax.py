"""Splitting shell text into commands. The expected words are those that bash gives."""

import subprocess
import sys

import pytest

from proctor.audits.rules.dataflow.shell_syntax import parse_shell


@pytest.mark.parametrize(
    "word",
    ["$D/$name.csv", "$HOME/$d/answers.csv", "$OUT/run_$seed.log", "$a.$b/x", "$1/$2/$3", "${a}/$b/${c}.csv", "{é,文}"],
)
def test_a_word_stays_whole(word):
    (command,) = parse_shell(f"A={word} cp {word} x > {word}")
    assert (command.words, command.writes) == ([f"A={word}", "cp", word, "x"], [(word, False)])


@pytest.mark.parametrize("delimiter", ['"END OF"', "'END OF'", "END' 'OF"])
def test_a_quoted_delimiter_may_hold_a_space(delimiter):
    first, second = parse_shell(f"cat <<{delimiter} > a.txt\n1\nEND OF\nls /home")
    assert (first.words, first.stdin, first.writes) == (["cat"], "1\n", [("a.txt", False)])
    assert (second.line, second.words) == (4, ["ls", "/home"])


def test_no_character_after_a_brace_crashes_the_process():
    code = """
from proctor.audits.rules.dataflow.shell_syntax import parse_shell
for point in range(0x100, 0x110000, 0x800):
    assert parse_shell(f"echo {{{chr(point)}}} {{1..{chr(point)}}}; ls")[-1].words == ["ls"]
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
