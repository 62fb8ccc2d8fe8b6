"""An agent's own environment, from a tiny index in a folder."""

import os
import platform
import shutil
import subprocess
import sys
import zipfile

import pytest

from proctor import ProctorError
from proctor.agents.agent import agent_names, load_agent
from proctor.agents.installation import ensure_agent_environment
from proctor.records.plan import Install
from proctor.sandbox.pythons import base_python, ensure_python

OTHER = f"3.{sys.version_info.minor + 9}"
"""A Python that no machine has yet."""


def publish(index, name, files, requires=()):
    info = f"{name}-1.0.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(list_file(index, name, f"{name}-1.0-py3-none-any.whl"), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def list_file(index, name, file):
    (index / name).mkdir(parents=True)
    (index / name / "index.html").write_text(f'<a href="{file}">{file}</a>')
    return index / name / file


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    tiny = {
        "tiny/__init__.py": "def main():\n    print('hello')\n",
        "tiny/examples/train.csv": "x,y\n",
        "pandas/tests/iris.csv": "x,y\n",
        "tiny-1.0.dist-info/entry_points.txt": "[console_scripts]\ntiny = tiny:main\n",
    }
    publish(folder, "tiny", tiny, ["helper[more]>=1", "never; sys_platform == 'win32'"])
    publish(folder, "helper", {"helper.py": ""}, ["extra; extra == 'more'"])
    publish(folder, "extra", {"extra.py": ""})
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_DEFAULT_INDEX", folder.as_uri())
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    return folder


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/requirements.txt").write_text("# pins\ntiny==1.0\nhelper==1.0  # via tiny\nextra==1.0\n")
    return tmp_path / "agent"


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """One with no other Python, and no micromamba."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{text}\n")
    path.chmod(0o755)
    return path


def test_it_is_compiled_has_no_data_sets_and_works_from_any_path(agent, tmp_path):
    environment = ensure_agent_environment("mine", agent, Install(remove=["tiny/examples"]))
    assert environment.packages() == {"extra": "1.0", "helper": "1.0", "tiny": "1.0"}
    assert environment.python.path == base_python()
    assert list(environment.folder.rglob("*.csv")) == []
    assert list(environment.folder.rglob("tiny/__pycache__/*.pyc"))
    moved = environment.folder.rename(tmp_path / "moved")
    assert subprocess.check_output([moved / "bin/tiny"], text=True) == "hello\n"


def test_it_is_found_again_by_its_content(agent, tmp_path, index):
    first = ensure_agent_environment("mine", agent, Install())
    assert ensure_agent_environment("mine", agent, Install(remove=["tiny/examples"])).digest != first.digest
    shutil.rmtree(index)
    assert ensure_agent_environment("mine", shutil.copytree(agent, tmp_path / "copy"), Install()) == first


def test_no_code_of_a_package_runs_on_the_host(agent, index, tmp_path):
    touch = f"import pathlib; pathlib.Path({str(tmp_path / 'ran')!r}).touch()\n"
    publish(index, "eager", {"eager.pth": touch})
    (agent / "requirements.txt").write_text("eager==1.0\n")
    assert ensure_agent_environment("mine", agent, Install()).packages() == {"eager": "1.0"}
    with zipfile.ZipFile(list_file(index, "source", "source-1.0.zip"), "w") as archive:
        archive.writestr("source-1.0/setup.py", touch)
    (agent / "requirements.txt").write_text("source==1.0\n")
    with pytest.raises(ProctorError, match="has no wheel"):
        ensure_agent_environment("mine", agent, Install())
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("pins", "cause"),
    [
        (None, r"has \[install\] but no"),
        *((line, "not one exact version") for line in ("tiny", "tiny>=1", "tiny==1.*", "-e .", "-r more.txt")),
        ("tiny==1.0", "tiny needs helper>=1"),
        ("tiny==1.0\nhelper==1.0", "helper needs extra"),
    ],
)
def test_loose_or_incomplete_pins_are_refused_with_the_command_that_mends_them(agent, empty_home, pins, cause):
    (agent / "requirements.txt").unlink()
    if pins:
        (agent / "requirements.txt").write_text(pins)
    with pytest.raises(ProctorError, match=f"(?s){cause}.*uv pip compile requirements.in"):
        ensure_agent_environment("mine", agent, Install())
    assert [path for path in empty_home.glob("environments/*") if path.is_dir()] == []


def test_a_dependency_can_be_left_out_on_purpose(agent):
    (agent / "requirements.txt").write_text("tiny==1.0\n")
    (agent / "excludes.txt").write_text("# not used\nHelper\n")
    assert ensure_agent_environment("mine", agent, Install()).packages() == {"tiny": "1.0"}


@pytest.mark.parametrize("pattern", ["", ".", "../../../../keep", "/keep", "tiny/**.csv"])
def test_only_what_is_under_site_packages_can_be_removed(agent, pattern):
    with pytest.raises(ProctorError, match="pattern under site-packages"):
        ensure_agent_environment("mine", agent, Install(remove=[pattern]))


def test_each_built_in_agent_pins_what_it_asks_for():
    folders = [agent.folder for agent in map(load_agent, agent_names()) if agent.config.install]
    assert len(folders) >= 5
    for folder in folders:
        asked = {line for line in (folder / "requirements.in").read_text().splitlines() if "==" in line}
        assert asked
        assert asked <= set((folder / "requirements.txt").read_text().splitlines())


def test_the_running_python_is_preferred():
    assert ensure_python(">=3.8") == ensure_python(None)
    assert ensure_python(None).version == platform.python_version()


@pytest.mark.usefixtures("bare_machine")
def test_a_python_is_found_among_pyenvs_versions(tmp_path):
    for version in (f"{OTHER}.1", f"{OTHER}.4"):
        script(tmp_path / f"pyenv/versions/{version}/bin/python3", f'echo "$0"; echo {version}')
    assert ensure_python(f">={OTHER},<{OTHER}.3").path == tmp_path / f"pyenv/versions/{OTHER}.1/bin/python3"


@pytest.mark.usefixtures("bare_machine")
@pytest.mark.parametrize(
    ("versions", "advice"),
    [(f">={OTHER}", f"uv python install {OTHER}"), ("3.12", "Write it as '>=3.12'"), ("<3", "No Python")],
)
def test_a_python_that_cannot_be_had_is_explained(versions, advice):
    with pytest.raises(ProctorError, match=advice):
        ensure_python(versions)
