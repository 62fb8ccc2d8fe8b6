"""From a file to cells and what they can cost. Nothing here runs an agent."""

import dataclasses
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor import ProctorError
from proctor.api.experiments import experiment
from proctor.contrib.benchmarks.common.registration import add
from proctor.core.config import RunConfig
from proctor.runner.experiments.config import read_config
from proctor.runner.experiments.keys import label_of, read_values
from proctor.tasks.names import is_plain_name
from support.paths import ROOT
from support.tasks import write_task

MODEL = 'model = "openai/m"\nprice = [1, 2]\n'


@pytest.fixture(autouse=True)
def no_keys(task, monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)


def dry_run(text, *, tasks='["toy"]', **arguments):
    Path("grid.toml").write_text(f"schema = 1\ntasks = {tasks}\n{text}")
    return experiment("grid.toml", dry_run=True, **arguments)


def names(found):
    return [cell.name for cell in found.cells]


def test_lists_are_crossed_and_the_agent_is_named_first():
    found = dry_run('time = ["1h", "2h"]\nagent = ["sample", "automl"]\nmemory = ["1GB"]')
    assert names(found) == [f"{a}_{t}_memory-1GB" for t in ("1h", "2h") for a in ("sample", "automl")]


def test_an_agent_without_a_model_is_not_multiplied_by_models():
    found = dry_run('agent = ["automl", "react"]\nmodel = ["openai/a", "openai/b"]\nsteps = [5, 9]')
    assert names(found) == ["automl", "react_a_steps-5", "react_a_steps-9", "react_b_steps-5", "react_b_steps-9"]
    assert found.cells[0].keys == {"tasks": ["toy"], "agent": "automl"}
    assert not found.warnings


def test_an_agent_of_ones_own_is_told_why_it_gets_no_model():
    Path("mine").mkdir()
    Path("mine/agent.toml").write_text('schema = 1\nname = "mine"\ncommand = "true"')
    assert "names no `protocols`" in dry_run(f'agent = "./mine"\n{MODEL}').warnings[0]
    assert dry_run(f'[axes.a.paired]\nagent = "./mine"\n{MODEL}').cells[0].keys["model"] == "openai/m"


def test_a_bundle_replaces_keys_and_adds_variables():
    found = dry_run(
        'agent = "sample"\ntime = "1h"\nenv = {A = 1, B = 2}\n[axes.x.plain]\n[axes.x.own]\n'
        'command = "true"\ntime = "2h"\nenv = {B = 3}'
    )
    assert names(found) == ["sample_plain", "own"]
    assert found.cells[1].keys == {"tasks": ["toy"], "time": "2h", "env": {"A": "1", "B": "3"}, "command": "true"}


def test_a_cell_is_excluded_if_every_line_matches():
    found = dry_run(
        'agent = ["sample", "automl"]\ngpus = [0, 1, 2]\n'
        '[[exclude]]\nagent = "sample"\ngpus = [1, 2]\n[[exclude]]\ngpus = "gpus-0"\nagent = "automl"'
    )
    assert names(found) == ["sample_gpus-0", "automl_gpus-1", "automl_gpus-2"]


def test_a_list_is_one_value_of_a_key_that_takes_a_list():
    assert read_values("price", [1, 2]) == ([[1, 2]], False)
    assert read_values("price", ["1,2", [3, 4]]) == (["1,2", [3, 4]], True)
    assert read_values("tools", [[], "papers"]) == ([[], ["papers"]], True)


def test_every_option_of_a_run_is_a_key():
    for name in {field.name for field in dataclasses.fields(RunConfig)} - {"out", "instance", "shard"}:
        with pytest.raises(ValueError, match=r"does not fit|valid dictionary"):
            read_values(name, object())
    with pytest.raises(ValueError, match="one driver"):
        read_values("shard", "1/2")


def test_two_spellings_of_a_cell_run_once():
    found = dry_run('agent = "sample"\ntime = ["1h", "60m"]')
    assert names(found) == ["sample_1h"]
    assert "sample_60m has the settings of sample_1h" in found.warnings[0]


def test_paths_start_at_the_file():
    write_task(Path("deep/near"))
    write_task(Path("osuleaf"), extra='[limits]\ntime = "999h"')  # in the working folder, under a built-in id
    Path("deep/grid.toml").write_text('schema = 1\ntasks = ["near", "../toy", "osuleaf"]\nagent = "sample"')
    found = experiment("deep/grid.toml", dry_run=True)
    assert (found.path, found.attempts) == (Path("deep/runs/grid").resolve(), 3)
    assert found.left.machine_hours < 999
    Path("deep/grid.toml").write_text('schema = 1\ntasks = "toy"\nagent = "sample"')
    with pytest.raises(ProctorError, match="paths start at the file"):
        experiment("deep/grid.toml", dry_run=True)


def test_a_task_that_cannot_be_varied_is_left_out():
    found = dry_run('agent = "sample"\nchanges = {kind = "obfuscate"}', tasks='["toy", "holt-winters-from-r"]')
    assert found.attempts == 1
    assert "no obfuscated form of holt-winters-from-r" in found.warnings[0]


def test_hours_and_dollars_by_hand():
    write_task(Path("long"), extra='[limits]\ntime = "3h"')
    found = dry_run(f'agent = "react"\nseeds = 2\ngpus = [0, 2]\nbudget = 5\n{MODEL}', tasks='["toy", "long"]', jobs=2)
    # A cell's attempts take 1, 3, 1 and 3 hours. The first worker takes all but the second.
    assert dict(found.left) == {"attempts": 8, "machine_hours": 16, "gpu_hours": 16, "wall_hours": 10, "cost": 40}


@pytest.mark.parametrize(
    ("keys", "dollars"),
    [
        (f"{MODEL}steps = 10", None),
        (f"{MODEL}run_budget = 7", 7),
        (f"{MODEL}run_budget = 7\nbudget = 2", 6),
        (f"{MODEL}budget = 2\ntotal_budget = 5", 5),
        ('model = "openai/m"\nprice = [0, 0]', 0),
    ],
)
def test_what_bounds_the_dollars(keys, dollars):
    assert dry_run(f'agent = "react"\nseeds = 3\n{keys}').left.cost == dollars


def test_a_dry_run_writes_nothing_and_leaves_the_variables(tmp_path):
    text = f'agent = "react"\nsandbox = "docker"\ninstance_variable = "UNSET"\n{MODEL}changes = {{kind = "obfuscate"}}'
    before, variables = set(tmp_path.rglob("*")), dict(os.environ)
    assert dry_run(text).attempts == 1
    assert set(tmp_path.rglob("*")) - before == {tmp_path / "grid.toml"}
    assert dict(os.environ) == variables


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('agnet = "sample"', "agnet: unknown key. Did you mean 'agent'"),
        ("[axes.hw.big]\nmemroy = 1", "axes.hw.big.memroy: unknown key. Did you mean 'memory'"),
        ("[axes.hw]\ngpus = 1", r"\[axes.hw.NAME\]"),
        ("[axes.hw.big]\ngpus = [1, 2]", "one value of each key"),
        ("gpus = [0, 1]\n[axes.hw.big]\ngpus = 2", "both 'gpus' and 'hw' set gpus"),
        ("gpus = true", "It takes: integer"),
        ('seeds = "3"', "It takes: integer; write it without quotes"),
        ('total_budget = "2.5"', "valid number; write it without quotes"),
        ("seeds = [0, 1]", "one number"),
        ("time = []", "the list is empty"),
        ('instance = "s3cret"', "instance_variable"),
        ('judge = "openai/m"', "proctor judge"),
        ('changes = [{kind = "missing", share = 2}]', "share: Input should be less than 1"),
        ('agent = ["sample"]\n[[exclude]]\nagent = "smaple"', "Did you mean 'sample'"),
        ('agent = "sample"\n[[exclude]]\nagent = "sample"', "not an axis"),
        ('agent = ["sample"]\n[[exclude]]\nagent = "sample"', "excludes every cell"),
        ("", "either `agent` or `command`"),
        ('agent = "autom"', "Did you mean 'automl'"),
        ('agent = ["sample", "react"]', "react: The agent 'react' needs a model"),
        ('agent = "sample"\ntime = ["1h", "soon"]', "sample_soon: A limit is wrong"),
        ('agent = "sample"\nhint = [false, true]', "sample_hint: None of these tasks has a hint"),
        ('agent = "sample"\nenvironment = "standart"', "Did you mean 'standard'"),
        ('agent = "sample"\nsandbox = "jail"', "no sandbox 'jail'"),
        ('agent = "react"\nmodel = "openai/nameless"\nbudget = 1', "price of openai/nameless is not known"),
        ('agent = "react"\nmodel = ["openai/m", "anthropic/m"]', "react_m: Two cells would have this name"),
        (f'agent = "react"\n{MODEL}total_budget = 9', "Add `budget`"),
        ('agent = "sample"\nout = "toy"', "neither empty nor an experiment's folder"),
        ("".join(f"{key} = {list(range(9, 39))}\n" for key in ("time", "gpus", "processes")), "27,000 cells"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ProctorError, match=message):
        dry_run(text)


def test_a_secret_in_the_file_is_refused_and_not_shown(monkeypatch):
    monkeypatch.setenv("SECRET", "correct horse")
    for text in ('instance_variable = "correct horse"', 'instance_variable = "SECRET"  # correct horse'):
        with pytest.raises(ProctorError, match="secret") as raised:
            dry_run(f'agent = "sample"\n{text}')
        assert "horse" not in str(raised.value)


VALUES = st.recursive(
    st.booleans() | st.integers(-2, 99) | st.floats() | st.text(max_size=60) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=5,
)


@given(st.sampled_from(["tasks", "agent", "command", "changes", "env", "price", "time", "cutoff", "hint"]), VALUES)
def test_any_value_is_refused_or_gets_a_folders_name(key, written):
    try:
        values, _ = read_values(key, written)
    except ValueError:
        return
    assert all(is_plain_name(label_of(key, value)) for value in values)


EXAMPLES = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/experiments.md").read_text(), re.DOTALL)
EXAMPLES += [file.read_text() for file in sorted(ROOT.glob("docs/ablations/*.toml"))]
SIZES = [(10, 10 * 6 * 3), (10, 10 * 2 * 3), (5, 5 * 75 * 3), (5, 5 * 75 * 3), (5, 5 * 5 * 3), (4, 4 * 6 * 3)]
"""The cells and attempts of each, counted by hand."""


def benchmark_of(example):
    return next((name for name in ("mle-bench", "timeseriesgym", "researchgym") if f'"{name}/' in example), None)


def test_the_manuals_examples_can_be_read():
    for example in EXAMPLES:
        Path("example.toml").write_text(example)
        assert read_config(Path("example.toml")).axes


@pytest.mark.parametrize(
    ("example", "size"),
    [
        pytest.param(example, size, marks=[pytest.mark.upstream] if benchmark_of(example) else [], id=str(number))
        for number, (example, size) in enumerate(zip(EXAMPLES, SIZES, strict=True))
    ],
)
def test_the_manuals_examples_dry_run(example, size):
    if benchmark := benchmark_of(example):
        if not (checkout := os.environ.get(variable := f"{benchmark.replace('-', '').upper()}_CHECKOUT")):
            pytest.skip(f"{variable} names no checkout")
        add(benchmark, Path(checkout), Path("data"))
    Path("example.toml").write_text(example)
    found = experiment("example.toml", dry_run=True)
    left_out = sum("was left out" in warning for warning in found.warnings)  # until their own tools prepare them
    cells, attempts = size
    assert (len(found.cells), found.attempts) == (cells, attempts - cells * 3 * left_out)
