"""From a card and a repository to a task's folder."""

from pathlib import Path

import pytest

from proctor.contrib.papers import skeleton
from proctor.contrib.papers.card import Card, CardScore, Method
from proctor.contrib.papers.references import references
from proctor.contrib.papers.skeleton import write_skeleton
from proctor.core.errors import ProctorError
from proctor.gateway.network.blocklist import Blocklist
from proctor.tasks.catalog import load_task
from proctor.tasks.public_spec import public_description, task_json
from support.commands import proctor
from support.papers import TITLE, card
from support.programs import write_files

METHOD = "def weigh(errors):\n    return errors[::-1]\n"


@pytest.fixture
def repository():
    files = {
        "README.md": "# Load\n\nThe code of DriftLens.\nRun `python models/ours.py`.\n",
        "train.py": "import os\nfrom models import ours, ridge\n",
        "old/backup.txt": METHOD,
        "models/__init__.py": "",
        "models/ours.py": METHOD,
        "models/ridge.py": "ALPHA = 1\n",
        "configs/best/a.yaml": "age: 3\n",
        "configs/best/.env": "KEY=1\n",
        **dict.fromkeys([".git/HEAD", ".hg/store", ".env.local", "models/ours.pyc", "models/__pycache__/x"], "x"),
    }
    folder = write_files(Path("repository"), files)
    (folder / "shortcut.py").symlink_to("models/ours.py")
    return folder


def files_of(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if not path.is_dir())


def make(repository, withhold=("models/ours.py",), out="load", made=None, task_id=None):
    return write_skeleton(made or card(), repository, [Path(path) for path in withhold], Path(out), task_id)


def test_the_command_writes_a_task_that_loads_and_whose_grader_says_that_it_is_not_written(repository, home):
    card().write(Path("card.json"))
    withhold = ["--withhold", "models/ours.py", "repository/configs/best/"]
    done = proctor("task", "skeleton", "card.json", "--repository", repository, *withhold, "--out", "load")
    assert done.status == 0
    assert files_of("load/starter") == [
        "README.md",
        "models/__init__.py",
        "models/ridge.py",
        "old/backup.txt",
        "train.py",
    ]
    assert files_of("load/solutions/reference") == ["configs/best/a.yaml", "models/ours.py"]
    for line in (
        "starter/README.md:3: DriftLens",
        "starter/README.md:4: names models/ours.py",
        "starter/train.py:2: imports models/ours.py",
        "starter/old/backup.txt: is a copy of models/ours.py",
        "Left out .env.local: it may hold your keys.",
        "Left out shortcut.py: it is a link, not a plain file.",
    ):
        assert line in map(str.strip, done.out.splitlines())
    (listed,) = proctor("tasks", "./load", "--json").json
    assert (listed["id"], len(listed["subtasks"])) == ("load", 3)
    graded = proctor("grade", "./load", "load/solutions/reference", "--subtask", "gridload-mae", "--json").json
    assert graded["status"] == "grader_error"
    assert "its grade.py has not been written" in str(graded)


def test_the_agent_is_told_the_problem_and_the_baselines_but_nothing_of_the_method(repository):
    task = load_task(make(repository).folder)
    assert [(each.id, each.metric, each.direction, each.primary) for each in task.subtasks] == [
        ("gridload-mae", "mae", "lower", True),
        ("gridload-skill-score", "skill_score", "higher", False),
        ("plantlog-mae", "mae", "lower", False),
    ]
    told = public_description(task) + task_json(task)
    assert "Forecasters of load decay as demand drifts. Refitting is costly." in told
    assert "| `gridload-mae` | 12.5 | 10.25 |" in told
    assert not [word for word in ("lens", "8.75", "2503", "github", "Author") if word.lower() in told.lower()]
    assert task.hint == "Weigh past errors by their age."
    assert task.config.program.module == "models.ours"
    assert task.config.withheld.name == "DriftLens"
    assert task.config.withheld.terms == ["lens reweighting", TITLE, "2503.01234", "example-lab/drift_lens"]


def test_the_paper_its_code_and_their_mirrors_are_blocked(repository):
    blocklist = Blocklist(load_task(make(repository).folder).blocked_urls)
    blocked = [
        "https://arxiv.org/pdf/2503.01234v2",
        "https://mirror.example/papers/2503.01234",
        "https://mirror.example/paper/driftlens-forecasting-load-under-slow-drift",
        "https://github.com/example-lab/drift_lens/blob/main/models/ours.py",
        "https://github.com/a-fork/drift_lens",
        "https://raw.githubusercontent.com/example-lab/drift_lens/main/train.py",
        "https://api.github.com/repos/example-lab/drift_lens/tarball",
    ]
    others = ["https://arxiv.org/abs/2503.01235", "https://github.com/example-lab/other", "data.example.org/gridload"]
    assert [url for url in blocked + others if blocklist.blocks(url)] == blocked
    assert blocklist.named_by(TITLE)


def test_a_card_that_names_the_method_everywhere_still_gives_a_clean_task(repository):
    results = [
        CardScore(data_set="GridLoad", setting=setting, metric='Drift-Lens "gain"', baselines={"drift lens (small)": 1})
        for setting in ("with DriftLens", "", "h|24\n[x]")
    ]
    made = card().model_copy(update={"topic": "DriftLens", "problem": "See arXiv 2503.01234.", "results": results})
    write_files(repository, {"drift_lens.py": METHOD})
    result = make(repository, ["drift_lens.py"], made=made)
    task = load_task(result.folder)
    assert "lens" not in (public_description(task) + task_json(task)).lower()
    assert result.subtasks == ["gridload", "gridload-2", "gridload-h-24-x"]
    assert "In task.toml, check which way is better for score." in result.to_do


def test_the_smallest_card_is_enough(repository):
    result = make(repository, made=Card(title="T", method=Method(name="Zeta")))
    assert [each.id for each in load_task(result.folder).subtasks] == ["main"]


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("run.py", "import pkg.secret as s", 1),
        ("run.py", "from pkg import (\n    other,\n    secret,\n)", 1),
        ("run.py", "def f():\n    from pkg.secret import *", 2),
        ("src/pkg/a.py", "from . import secret", 1),
        ("src/pkg/sub/a.py", "from ..secret import f", 1),
        ("src/pkg/a.py", "import secret", 1),
        ("old.py", "print 'two'\nfrom pkg import secret", 2),
        ("a.ipynb", '{"source": [\n  "from pkg.secret import f\\n",\n]}', 2),
        ("run.py", "import secrets, pkg.other\nsecret = 1", None),
        ("tools/a.py", "import secret", None),
        ("tools/a.py", "from . import secret", None),
    ],
)
def test_imports_of_a_withheld_file_are_found(path, text, line):
    files = {"src/pkg/__init__.py": "", "tools/secret.py": "", path: text}
    found = references(write_files(Path("starter"), files), files, ["src/pkg/secret.py"])
    assert found == ([f"{path}:{line}: imports src/pkg/secret.py"] if line else [])


def test_a_package_imports_the_module_at_the_top_and_not_its_withheld_namesake():
    files = {"utils.py": "", "pkg/__init__.py": "", "pkg/a.py": "import utils\nimport pkg.utils"}
    found = references(write_files(Path("starter"), files), files, ["pkg/utils.py"])
    assert found == ["pkg/a.py:2: imports pkg/utils.py"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"withhold": ["models/our.py"]}, "Did you mean 'models/ours.py'"),
        ({"withhold": ["../taken/mine.txt"]}, "holds no"),
        ({"withhold": ["."]}, "whole repository"),
        ({"withhold": ["models/ours.py", ".env.local"]}, "no file that would be copied"),
        ({"out": "taken"}, "exists already"),
        ({"out": "repository/task"}, "inside the repository"),
        ({"out": "drift-lens"}, "gives the method away"),
        ({"task_id": "two words"}, "id: use up to 100"),
        ({"made": Card(title="T")}, "no method"),
    ],
)
def test_wrong_use_changes_nothing(repository, arguments, cause):
    write_files(Path("taken"), {"mine.txt": "mine"})
    before = sorted(Path().rglob("*"))
    with pytest.raises(ProctorError, match=cause):
        make(repository, **arguments)
    assert sorted(Path().rglob("*")) == before


def test_an_interruption_leaves_no_folder(repository, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(skeleton, "references", interrupt)
    with pytest.raises(KeyboardInterrupt):
        make(repository)
    assert list(Path().iterdir()) == [repository]
