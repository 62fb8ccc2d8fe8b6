"""Kaggle's real client against a stand-in server, and the fixture checkout's preparers in a real sandbox."""

import json
import os
import random
import shutil
import signal
import stat
import sys
import zipfile
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common import registration
from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.competitions import kaggle_client, preparation
from proctor.contrib.benchmarks.competitions.checksums import Checksums
from proctor.core.errors import ProctorError
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.registry import choose_sandbox
from support import commands
from support.containers import use_docker
from support.formats import real_checkout
from support.kaggle import KEY, SIGNATURE, TOKEN, md5, serving_kaggle, zipped
from support.upstream import NOMAD, OWN, PIZZA, POINTER, SHIP, TAXI, board, prepared_files, raw_files, write_checkout

NAMES = (SHIP, NOMAD, PIZZA, TAXI, OWN)
RULES = (403, "You must accept this competition's rules before you'll be able to download files.")


@pytest.fixture
def kaggle(home, monkeypatch, tmp_path):
    # While the user's own home and proxy can still lead to a package index.
    for environment in ("upstream", "standard"):
        ensure_environment(environment)
    with serving_kaggle(monkeypatch, tmp_path) as server:
        server.archives = {name: zipped(raw_files(name)) for name in NAMES}
        yield server


@pytest.fixture
def register(kaggle, tmp_path):
    """Takes files to put in SHIP's folder of the checkout, and returns that task's folder of data."""

    def add(files=None):
        sums = {name: md5(archive) for name, archive in kaggle.archives.items()}
        checkout = write_checkout(tmp_path / "checkout", zip_checksums=sums, git=False)
        for name, text in (files or {}).items():
            file = checkout / "mlebench/competitions" / SHIP / name
            file.write_text(text(file.read_text()) if callable(text) else text)
        registration.add("mle-bench", checkout, tmp_path / "data")
        return tmp_path / "data" / SHIP

    return add


def prepare(*options):
    return commands.proctor("prepare", f"mle-bench/{SHIP}", *options)


def also(*lines):
    """Adds lines to the end of the preparer."""
    return {"prepare.py": lambda text: text + "".join(f"    {line}\n" for line in lines)}


def left_in(folder):
    return {path.name for path in folder.iterdir()} - {".lock"}


def assert_no_secret(folder, *texts):
    found = [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]
    assert not [secret for secret in (KEY, TOKEN, SIGNATURE) if secret in "".join([*found, *texts])]


def test_data_arrives_in_their_layout_and_only_once(kaggle, register):
    data = register()
    assert commands.proctor("prepare", f"mle-bench-obfuscated/{SHIP}").status == 0
    assert left_in(data) == {f"{SHIP}.zip", "prepared"}
    files = prepared_files(SHIP) | {"public/description.md": f"# All about {SHIP}\n"}
    assert {name: (data / "prepared" / name).read_text() for name in files} == files
    assert {path.stat().st_uid for path in data.rglob("*")} == {os.geteuid()}
    assert commands.proctor("prepare", "-c", SHIP, "--data-dir", "data").status == 0
    assert kaggle.asked == [SHIP]
    elsewhere = commands.proctor("prepare", "-c", SHIP, "--data-dir", "other")
    assert elsewhere.status == 2
    assert "proctor upstream add mle-bench" in elsewhere.err


def test_a_preparer_is_offline_and_sees_no_credentials(kaggle, register, tmp_path, monkeypatch):
    (tmp_path / "user/.kaggle").mkdir()
    (tmp_path / "user/.kaggle/access_token").write_text(TOKEN)
    monkeypatch.setenv("KAGGLE_KEY", f"stale-{KEY}")
    seen = f"[dict(os.environ), socket.if_nameindex(), os.path.exists('{tmp_path}/user')]"
    data = register(also("import json, os, socket", f"(public / 'seen.txt').write_text(json.dumps({seen}))"))
    done = prepare("--keep-raw")
    assert done.status == 0
    _, interfaces, sees_home = json.loads((data / "prepared/public/seen.txt").read_text())
    assert "lo" in (names := [name for _, name in interfaces])
    assert not [name for name in names if name.startswith(("eth", "en", "wl"))]
    assert not sees_home
    assert (data / "raw/train.csv").read_text() == raw_files(SHIP)["train.csv"]
    assert_no_secret(data, done.out, done.err)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"KAGGLE_KEY": None}, "There are no Kaggle credentials. Run `kaggle auth login`"),
        ({"KAGGLE_KEY": f"{KEY}-wrong"}, "did not accept your credentials"),
        ({"KAGGLE_KEY": None, "KAGGLE_API_TOKEN": f"{TOKEN}-expired"}, "did not accept your credentials"),
        ({"PROCTOR_KAGGLE_ENDPOINT": "none"}, "turned off"),
        ({"PROCTOR_KAGGLE_ENDPOINT": "ftp://127.0.0.1"}, "must start with https://"),
    ],
)
def test_without_a_way_in(register, monkeypatch, variables, message):
    data = register()
    for name, value in variables.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    done = prepare()
    assert (done.status, left_in(data)) == (2, set())
    assert message in done.err
    assert_no_secret(data, done.err)


def test_the_other_tasks_go_on(kaggle, register):
    register()
    kaggle.refusals[NOMAD] = RULES
    del kaggle.archives[PIZZA]
    done = commands.proctor("prepare", "mle-bench/split75", "--json")
    errors = {each["id"].removeprefix("mle-bench/"): each["error"] for each in done.json}
    assert done.status == 2
    assert f"rules at https://www.kaggle.com/competitions/{NOMAD}/rules" in errors[NOMAD]
    assert "Kaggle has no data" in errors[PIZZA]
    assert errors[TAXI] is None
    assert f"no medals for mle-bench/{TAXI}: The leaderboard is a Git LFS pointer" in done.err
    assert "Prepared 1 of 3 tasks" in done.err

    kaggle.refusals = {NOMAD: (503, f"Try later, {KEY}"), PIZZA: (429, "Slow down")}
    done = commands.proctor("prepare", "--lite")
    assert done.status == 3
    assert "HTTP 503" in done.err
    assert "too many requests" in done.err
    assert KEY not in done.err


def test_a_broken_connection(kaggle, register):
    register()
    kaggle.refusals[SHIP] = (None, "")
    done = prepare()
    assert done.status == 3
    assert "failed (ConnectionError). Check the network" in done.err


def test_a_client_that_is_missing_or_gets_no_answer(kaggle, tmp_path, monkeypatch):
    kaggle.hold_after = 1
    monkeypatch.setattr(kaggle_client, "_PATIENCE", 2)
    with pytest.raises(ProctorError, match="nothing came for 2s"):
        kaggle_client.download_archive(SHIP, tmp_path / "a.zip")
    monkeypatch.setitem(sys.modules, "kaggle", None)
    with pytest.raises(ProctorError, match=r"not installed\. Run `pip install 'ml-proctor\[kaggle\]'`"):
        kaggle_client.download_archive(SHIP, tmp_path / "a.zip")


def test_a_preparer_that_needs_the_network_gets_it(kaggle, register, monkeypatch):
    fetched = f"requests.get('{kaggle.url}/storage/{OWN}/archive.zip').content"
    data = register(also("import requests", f"(private / 'labels.zip').write_bytes({fetched})"))
    assert "ConnectionError" in prepare().err
    monkeypatch.setattr(find_benchmark("mle-bench"), "needs_network", {SHIP})
    proctor.prepare(f"mle-bench/{SHIP}")
    assert (data / "prepared/private/labels.zip").read_bytes() == kaggle.archives[OWN]


def test_too_little_disk_is_found_before_the_download(kaggle, register):
    data, kaggle.claimed_size = register(), 2**55
    done = prepare()
    assert (done.status, left_in(data)) == (2, set())
    assert "too little room to download and unpack the archive: that takes at least 65536 TB" in done.err
    assert "--data-dir" in done.err


def test_a_download_that_was_stopped_goes_on(kaggle, register):
    kaggle.archives[SHIP] = zipped(raw_files(SHIP) | {"padding": random.Random(0).randbytes(3 * 2**20)})
    data, kaggle.hold_after = register(), 2**21
    partial = data / ".download" / f"{SHIP}.zip"
    with commands.start_proctor("prepare", f"mle-bench/{SHIP}") as process:
        commands.wait_until(lambda: partial.exists() and partial.stat().st_size == 2**21)
        process.send_signal(signal.SIGKILL)
    commands.wait_until(lambda: not commands.processes_with(str(partial)))
    assert not (data / f"{SHIP}.zip").exists()
    assert prepare().status == 0
    assert kaggle.ranges == [0, 0, 2**21]
    assert left_in(data) == {f"{SHIP}.zip", "prepared"}


def test_two_processes_share_one_download(kaggle, register):
    register()
    with commands.start_proctor("prepare", f"mle-bench/{SHIP}") as other:
        assert prepare().status == 0
        other.communicate()
    assert (other.returncode, kaggle.asked) == (0, [SHIP])


def test_checksums_and_skipping_them(kaggle, register, tmp_path):
    data = register()
    kaggle.archives[SHIP] = zipped({"train.csv": raw_files(SHIP)["train.csv"].replace("80", "81")})
    done = prepare()
    assert (done.status, left_in(data)) == (2, {f"{SHIP}.zip"})
    assert f"has the MD5 {md5(kaggle.archives[SHIP])}" in done.err

    register(also("(public / 'extra.json').touch()", "(public / 'test.csv').unlink()"))
    done = prepare()
    assert (done.status, left_in(data)) == (2, {f"{SHIP}.zip"})
    assert "public/extra.json is not listed, public/test.csv is missing, public/train.csv differs" in done.err

    (data / "prepared/public").mkdir(parents=True)
    (data / "prepared/public/mine.txt").touch()
    assert prepare("--skip-verification").status == 0
    assert (data / "prepared.old-1/public/mine.txt").exists()
    assert kaggle.asked == [SHIP]
    run = commands.proctor("run", f"mle-bench/{SHIP}", "--command", "true")
    assert "prepared with --skip-verification" in run.out


def test_parquet_that_names_its_writer_is_not_compared_but_the_other_files_are():
    for name in ("public/train_meta.parquet", "private/test.csv"):
        Path("made", name).parent.mkdir(parents=True)
        Path("made", name).write_text("ours")
    sums = Checksums(zip="", public={"train_meta.parquet": md5(b"theirs")}, private={"test.csv": md5(b"theirs")})
    with pytest.raises(proctor.ProctorError, match=r"not kept: private/test\.csv differs\."):
        sums.check_prepared(Path("made"), find_benchmark("mle-bench"), "icecube-neutrinos-in-deep-ice")
    with pytest.raises(proctor.ProctorError, match=r"train_meta\.parquet differs"):
        sums.check_prepared(Path("made"), find_benchmark("mle-bench"), SHIP)


def test_git_lfs_pointers(kaggle, register):
    data = register({"checksums.yaml": POINTER})
    assert "is a Git LFS pointer. Run `git lfs install && git lfs pull`" in prepare().err
    data.mkdir(parents=True)
    (data / f"{SHIP}.zip").write_text(POINTER)
    assert ".zip is a Git LFS pointer" in prepare("--skip-verification").err
    assert not kaggle.asked


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["raise KeyError('Cabin')"], "KeyError: 'Cabin'"),
        (["open('/dev/full', 'wb', 0).write(b'x')"], "too little room to prepare the data"),
        (["(private / 'test.csv').unlink()"], "wrote no"),
        (["(public / 'description.md').symlink_to('../private/test.csv')"], "which is a link"),
    ],
)
def test_a_preparer_that_fails_leaves_nothing(kaggle, register, lines, message):
    data = register(also(*lines))
    data.mkdir(parents=True)
    (data / f"{SHIP}.zip").write_bytes(kaggle.archives[SHIP])
    done = prepare()
    assert (done.status, left_in(data), kaggle.asked) == (2, {f"{SHIP}.zip"}, [])
    assert message in done.err


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": "1", "../outside.csv": "1"}), "outside the folder"),
        (zipped({link("a.csv"): "../outside.csv"}), "is a link"),
        (zipped({"a": "1", "a/b": "1"}), "a file and a folder of one name"),
        (zipped({"a.csv": "12345"}).replace(b"12345", b"54321"), "no zip archive that can be read"),
        (b"<html>Sign in</html>", "no zip archive that can be read"),
    ],
    ids=["outside", "link", "clash", "damaged", "page"],
)
def test_an_unsound_archive(tmp_path, content, message):
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(ProctorError, match=message):
        preparation.unpack_archive(tmp_path / "a.zip", tmp_path / "raw")
    assert not (tmp_path / "outside.csv").exists()


def test_an_archive_too_large_to_unpack(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "1")
        archive.infolist()[0].file_size = 2**55
    with pytest.raises(ProctorError, match="too little room to unpack"):
        preparation.unpack_archive(tmp_path / "a.zip", tmp_path / "raw")
    assert not (tmp_path / "raw").exists()


@pytest.fixture
def in_docker(home, monkeypatch):
    """Goes before `kaggle`, which takes away the user's settings for Docker and for a package index."""
    use_docker(monkeypatch)
    monkeypatch.setenv("DOCKER_CONFIG", os.environ.get("DOCKER_CONFIG", str(Path.home() / ".docker")))
    sandbox = choose_sandbox()
    for environment in ("upstream", "standard"):
        sandbox.image(ensure_environment(environment, sandbox.python()))


ALL_TRUE = "env; sed s/False/True/ /home/data/sample_submission.csv > /home/submission/submission.csv"


def run_to_a_report(tmp_path):
    done = commands.proctor(
        "run", f"mle-bench/{SHIP}", "--command", ALL_TRUE, "--memory", "1GB", "--out", "run", "--json"
    )
    assert done.status == 0, done.err
    assert_no_secret(tmp_path / "run", done.err)
    (group,) = commands.proctor("report", "run", "--json").json["groups"]
    assert (group["sandbox"], group["ranked"]) == ("docker", True)
    return done.json["attempts"][0], group


@pytest.mark.slow
def test_from_kaggle_through_docker_to_a_report(in_docker, kaggle, register, tmp_path):
    register()
    attempt, group = run_to_a_report(tmp_path)
    assert (attempt["score"], group["bronze"]["mean"], kaggle.asked) == (0.75, 1, [SHIP])

    # Their id for it is enough, in a list and out again.
    exported = commands.proctor("export", "run", "--out", "group", "--json").json
    graded = commands.proctor("grade", "--submission", exported["submissions"], "--output-dir", "graded", "--json")
    (entry,) = graded.json["competition_reports"]
    assert (entry["competition_id"], entry["score"], entry["bronze_threshold"]) == (SHIP, 0.75, 0.7)


@pytest.mark.upstream
def test_the_real_spaceship_titanic_on_synthetic_data(in_docker, kaggle, tmp_path):
    from sklearn.model_selection import train_test_split

    chance = random.Random(0)
    rows = [(f"{number:04}_01", chance.randrange(80), chance.random() < 0.6) for number in range(1, 301)]
    table = "PassengerId,Age,Transported\n" + "".join(f"{key},{age},{label}\n" for key, age, label in rows)
    kaggle.archives[SHIP] = zipped({"train.csv": table})
    # A copy of the one task, so that it can have a leaderboard where the checkout has only a pointer.
    real, checkout = real_checkout() / "mlebench", tmp_path / "checkout/mlebench"
    shutil.copytree(
        real, checkout, ignore=lambda _, names: [n for n in names if n != SHIP and (real / "competitions" / n).is_dir()]
    )
    (checkout / "competitions" / SHIP / "leaderboard.csv").write_text(board(at / 50 for at in range(10, 0, -1)))
    registration.add("mle-bench", checkout.parent, tmp_path / "data")

    assert "checksums.yaml expects" in prepare().err
    assert prepare("--skip-verification").status == 0
    attempt, group = run_to_a_report(tmp_path)
    _, held_out = train_test_split(rows, test_size=0.1, random_state=0)
    assert attempt["score"] == sum(label for *_, label in held_out) / 30
    assert group["gold"]["mean"] == 1
