"""Sources, prepare.py and the cache. The package index and the web server are real ones on loopback."""

import functools
import hashlib
import http.server
import socket
import threading
import zipfile

import pytest

import proctor
from support import commands
from support.tasks import ANSWERS, SAMPLE, write_task

PREPARE = f"""
import os, random

def prepare(raw, public, private, seed):
    (private / "answers.csv").write_text((raw / "data.csv").read_text())
    (public / "sample_submission.csv").write_text({SAMPLE!r})
    (public / "drawn.txt").write_text(str([random.Random(seed).random(), set("abcdefgh")]))
"""
HASH = hashlib.sha256(ANSWERS.encode()).hexdigest()
WHEEL = "toydata-1.0-cp39-cp39-win_amd64.whl"


def prepared_task(tmp_path, source='path = "data.csv"', sha256=HASH, script=PREPARE):
    return write_task(
        tmp_path / "made",
        answers=None,
        extra=f'[[sources]]\nname = "toy"\nsha256 = "{sha256}"\n{source}',
        files={"prepare.py": script, "data.csv": ANSWERS},
    )


def cached(home, kind="prepared"):
    return [path for path in home.glob(f"{kind}/made/*" if kind == "prepared" else f"{kind}/*") if path.is_dir()]


def refusal(task):
    with pytest.raises(proctor.ProctorError) as caught:
        proctor.prepare(task)
    return str(caught.value)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tmp_path/web, which holds a file and a package index."""
    (tmp_path / "web/toydata").mkdir(parents=True)
    (tmp_path / "web/data.csv").write_text(ANSWERS)
    with zipfile.ZipFile(tmp_path / "web/toydata" / WHEEL, "w") as wheel:
        wheel.writestr("toydata/deep/data.csv", ANSWERS)
        wheel.writestr("toydata/__init__.py", "raise SystemExit('imported')")
        wheel.writestr("toydata-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toydata\nVersion: 1.0\n")
        wheel.writestr("toydata-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: cp39-cp39-win_amd64\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "web")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{web.server_port}"
        monkeypatch.setenv("PIP_INDEX_URL", url)
        yield url
        web.shutdown()


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


def test_preparation_is_cached_and_deterministic(home, tmp_path):
    task = prepared_task(tmp_path)
    public = proctor.prepare(task)
    assert sorted(path.name for path in public.iterdir()) == [
        "description.md",
        "drawn.txt",
        "sample_submission.csv",
        "task.json",
    ]
    assert len({path.stat().st_mtime for path in public.iterdir()}) == 1
    first = (public / "drawn.txt").read_text()
    assert "Preparing" not in commands.proctor("prepare", task).err
    assert commands.proctor("clean", task, "--json").json["removed"] == [str(public.parent)]
    assert "Preparing made" in commands.proctor("prepare", task).err
    assert (public / "drawn.txt").read_text() == first
    assert proctor.grade(task, task / "data.csv").score == 0


def test_a_changed_script_or_ready_made_file_is_prepared_anew(home, tmp_path, task):
    before = proctor.prepare(prepared_task(tmp_path))
    assert proctor.prepare(prepared_task(tmp_path, script=PREPARE + "# changed")) != before
    proctor.prepare(task)
    (task / "public/sample_submission.csv").write_text(ANSWERS)
    assert (proctor.prepare(task) / "sample_submission.csv").read_text() == ANSWERS


def test_a_url_source_is_downloaded_once(home, tmp_path, server):
    task = prepared_task(tmp_path, f'url = "{server}/data.csv?download=1"')
    proctor.prepare(task)
    (tmp_path / "web/data.csv").unlink()
    commands.proctor("clean")
    assert proctor.grade(task, task / "data.csv").score == 0


def test_a_damaged_download_is_fetched_again(home, tmp_path, server):
    task = prepared_task(tmp_path, f'url = "{server}/data.csv"')
    proctor.prepare(task)
    (home / "downloads" / HASH / "file").write_text("rotten")
    commands.proctor("clean")
    assert proctor.grade(task, task / "data.csv").score == 0


def test_a_wheel_for_any_platform_gives_its_member(home, tmp_path, server):
    sha256 = hashlib.sha256((tmp_path / "web/toydata" / WHEEL).read_bytes()).hexdigest()
    task = prepared_task(tmp_path, f'wheel = "{WHEEL}"\nfiles = ["toydata/deep/data.csv"]', sha256)
    assert proctor.grade(task, task / "data.csv").score == 0
    assert "no member 'data.csv'" in refusal(
        prepared_task(tmp_path, f'wheel = "{WHEEL}"\nfiles = ["data.csv"]', sha256)
    )


@pytest.mark.parametrize("source", ['path = "data.csv"', 'url = "{}/data.csv"', f'wheel = "{WHEEL}"\nfiles = ["a"]'])
def test_a_wrong_hash_stores_nothing(home, tmp_path, server, source):
    message = refusal(prepared_task(tmp_path, source.format(server), sha256="0" * 64))
    assert "wrong hash" in message
    assert "0" * 64 in message
    assert cached(home) == cached(home, "downloads") == []


@pytest.mark.parametrize("source", ['url = "{}/data.csv"', f'wheel = "{WHEEL}"\nfiles = ["a"]'])
def test_no_network_for_a_source(home, tmp_path, dead_url, source):
    done = commands.proctor(
        "prepare", prepared_task(tmp_path, source.format(dead_url)), env={"PIP_INDEX_URL": dead_url}
    )
    assert done.status == 2
    assert "Check the network" in done.err
    assert cached(home) == cached(home, "downloads") == []


def test_no_network_for_the_environment(empty_home, task, dead_url, tmp_path):
    offline = {"PIP_INDEX_URL": dead_url, "UV_CACHE_DIR": str(tmp_path / "uv"), "UV_HTTP_RETRIES": "0"}
    done = commands.proctor("run", task, "--agent", "sample", env=offline)
    assert done.status == 2
    assert "Check the network" in done.err
    assert dead_url in done.err
    assert cached(empty_home, "environments") == []


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("raise ValueError('bad row')", "ValueError: bad row"),
        ("(private / 'answers.csv').unlink()", "wrote no private/answers.csv"),
        ("(public / 'link').symlink_to('../private/answers.csv')", "public/link: it is a link"),
    ],
)
def test_a_failed_preparation_stores_nothing(home, tmp_path, ending, cause):
    assert cause in refusal(prepared_task(tmp_path, script=f"{PREPARE}    {ending}"))
    assert cached(home) == []


def test_a_link_in_ready_made_data_is_refused(home, task):
    (task / "public/train.csv").symlink_to("../private/answers.csv")
    assert "public/train.csv: it is a link" in refusal(task)


@pytest.mark.parametrize("network", [False, True])
def test_prepare_py_is_confined_and_offline_unless_it_asks(home, tmp_path, server, network):
    fetch = f"os.system('curl -sf {server}/data.csv') == 0"
    look = f"    (public / 'seen').write_text(str([os.path.exists({str(tmp_path)!r}), {fetch}]))"
    task = prepared_task(
        tmp_path, f'path = "data.csv"\n[prepare]\nnetwork = {str(network).lower()}', script=PREPARE + look
    )
    assert (proctor.prepare(task) / "seen").read_text() == str([False, network])


def test_processes_that_prepare_at_once_do_it_once(home, tmp_path):
    task = prepared_task(tmp_path, script=PREPARE + "    import time; time.sleep(2)")
    started = [commands.start_proctor("prepare", task, "--json") for _ in range(3)]
    outputs = [process.communicate() for process in started]
    assert [process.returncode for process in started] == [0, 0, 0]
    assert len({out for out, _ in outputs}) == 1
    assert sum("Preparing made" in err for _, err in outputs) == 1


def test_a_killed_preparation_leaves_nothing_that_counts(home, tmp_path):
    task = prepared_task(tmp_path, script=PREPARE + "    import time; time.sleep(2)")
    with commands.start_proctor("prepare", task) as process:
        commands.wait_until(lambda: list(home.glob("scratch-v2/*/job/home/public/drawn.txt")))
        assert "Another Proctor process" in commands.proctor("clean").err or process.poll() is not None
        process.kill()
    assert proctor.grade(task, task / "data.csv").score == 0
    assert len(cached(home)) == 1
    commands.proctor("clean")
    assert list(home.glob("scratch-v2/*-*")) == []


def test_clean_removes_only_what_proctor_cached(empty_home, task):
    proctor.prepare(task)
    for name in ("downloads/abc", "downloads/mine"):
        (empty_home / name).mkdir(parents=True)
    (empty_home / "downloads/abc.lock").touch()
    assert len(commands.proctor("clean", "--json").json["removed"]) == 1
    assert commands.proctor("clean", "--all", "--json").json["removed"] == [str(empty_home / "downloads/abc")]
    assert (empty_home / "downloads/mine").exists()
    assert (task / "private/answers.csv").exists()
