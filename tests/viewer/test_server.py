"""What `proctor view` gives out, and what it does not."""

import hashlib
import http.client
import json
import os
import shutil
import signal
from urllib.parse import urlsplit

import psutil
import pytest
from viewer.scenes import HOSTILE, SECRET, attempt_address, group_address

import proctor
from proctor.core.errors import ProctorError
from proctor.verification.inventory import Inventory
from proctor.viewer import watcher
from proctor.viewer.pages import Pages
from proctor.viewer.server import serving
from proctor.viewer.watcher import RunWatcher
from support.commands import start_proctor, wait_until

OUTSIDE = "outside-the-run"


def get(url, path, method="GET", **headers):
    """Sends the path just as it is given, and the query of `url`, which holds the token."""
    connection, query = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60), urlsplit(url).query
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, f"/{path}?{query}", headers=headers)
    reply = connection.getresponse()
    reply.text = reply.read().decode()
    connection.close()
    return reply


def file_address(run, path, kind):
    return attempt_address(run).replace("index.html", f"files/{hashlib.sha256(path.encode()).hexdigest()[:16]}.{kind}")


def test_the_command_prints_its_address_listens_on_loopback_and_stops_cleanly(runs):
    with start_proctor("view", runs, "--json") as viewer:
        try:
            url = json.loads("".join(viewer.stdout.readline() for _ in range(3)))["url"]
            listening = [each.laddr for each in psutil.Process(viewer.pid).net_connections() if each.status == "LISTEN"]
            assert listening == [("127.0.0.1", urlsplit(url).port)]
            assert "tree with openai/scripted" in get(url, "").text
            with (
                pytest.raises(ProctorError, match="Choose another --port"),
                serving([runs / "tree"], listening[0].port),
            ):
                pass
        finally:
            viewer.terminate()
        assert (viewer.stdout.read(), viewer.wait()) == ("", 0)


def test_the_command_stops_when_a_signal_reaches_another_of_its_threads(runs):
    """The main thread is then not woken, just as when the signal arrives a moment before it begins to wait."""
    with start_proctor("view", runs / "tree", "--no-open") as viewer:
        try:
            assert get(viewer.stdout.readline().strip(), "").status == 200
            other = next(each.id for each in psutil.Process(viewer.pid).threads() if each.id != viewer.pid)
            os.kill(other, signal.SIGTERM)
            assert viewer.wait(20) == 0
        finally:
            viewer.kill()


def test_a_folder_without_a_run_is_refused(tmp_path):
    with pytest.raises(ProctorError, match="is not a run"), serving([tmp_path]):
        pass


def test_it_answers_only_under_its_own_name_and_to_its_own_pages(runs):
    turns = attempt_address(runs / "tree").replace("index.html", "turns-0.js")
    with serving([runs / "tree"]) as url:
        names = ("localhost:9", "127.0.0.1", "example.org", "localhost.example.org:80", "127.0.0.1:80@example.org", "")
        assert [get(url, "", Host=name).status for name in names] == [200, 200, 403, 403, 403, 403]
        assert get(url, turns, Sec_Fetch_Site="same-origin").status == 200
        assert get(url, turns, Sec_Fetch_Site="same-site", Sec_Fetch_Dest="script").status == 403
        assert get(url, "", "POST").status == 405
        for reply in (get(url, ""), get(url, turns), get(url, "nothing")):
            assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
            assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"
            assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert get(url, turns, If_None_Match=get(url, turns).headers["ETag"]).status == 304


def test_an_agents_file_is_escaped_text_or_a_download(runs):
    with serving([runs / "hostile", runs / "reference"]) as url:
        download = get(url, file_address(runs / "hostile", "logs/page.html", "download"))
        assert (download.text, download.headers["Content-Type"]) == (f"{HOSTILE}\n", "application/octet-stream")
        assert download.headers["Content-Disposition"] == "attachment; filename*=UTF-8''page.html"
        assert "&lt;script&gt;window" in get(url, file_address(runs / "hostile", "logs/page.html", "html")).text
        assert SECRET in get(url, attempt_address(runs / "reference")).text  # it is withheld only from a site


def test_a_groups_page_gives_its_command_but_not_on_a_site(runs, site):
    with serving([runs / "poor", runs / "hostile"]) as url:
        assert "$PROCTOR_SEED" in get(url, group_address(runs / "poor")).text
        assert "1 flagged. 1 judged" in get(url, group_address(runs / "hostile")).text
    assert "$PROCTOR_SEED" not in (site / group_address(runs / "poor")).read_text()


def test_nothing_outside_the_run_is_given_out(runs, tmp_path):
    run = shutil.copytree(runs / "good", tmp_path / "all/run")
    attempt, outside = run / "attempts/tides/0", tmp_path / "outside"
    shutil.copytree(attempt, outside)
    event = {"event": "fault", "time": "2026-01-01T00:00:00+00:00", "ended": "infrastructure", "detail": OUTSIDE}
    for name in ("logs/console.log", "events.jsonl"):
        (outside / name).write_text(json.dumps(event) + "\n")
    (outside / "result.json").unlink()
    (attempt / "logs/link").symlink_to(outside / "logs/console.log")
    (attempt / "logs/folder").symlink_to(outside / "logs")
    os.mkfifo(attempt / "logs/pipe")
    shutil.rmtree(run / "attempts/tides/1")
    (run / "attempts/tides/1").symlink_to(outside)
    for seed in "01":
        for name in ("events.jsonl", "result.json"):
            (run / "attempts/winds" / seed / name).unlink()
    (run / "attempts/winds/0/events.jsonl").symlink_to(outside / "events.jsonl")
    os.mkfifo(run / "attempts/winds/1/events.jsonl")
    (tmp_path / "all/linked").symlink_to(runs / "tree")
    (tmp_path / "all/piped").mkdir()
    os.mkfifo(tmp_path / "all/piped/plan.json")
    folder = attempt_address(run).removesuffix("index.html")
    absent = [
        file_address(run, f"logs/{name}", kind)
        for name in ("link", "folder/console.log", "pipe")
        for kind in ("html", "download")
    ]
    absent += [
        f"{start}{up * 6}outside/logs/console.log" for start in ("", "assets/", folder) for up in ("../", "%2e%2e%2f")
    ]
    absent += [str(outside / "logs/console.log"), "plan.json", f"{folder}result.json", "assets/", "%00", ".download"]
    with serving([tmp_path / "all"]) as url:
        assert {get(url, address).status for address in absent} == {404}
        assert get(url, file_address(run, "submission/submission.csv", "download")).text.startswith("id,y")
        pages = [attempt_address(run, task, seed) for task in ("tides", "winds") for seed in (0, 1)]
        assert {get(url, page).status for page in pages} == {200}
        pages += [page.replace("index.html", "turns-0.js") for page in pages]
        assert not [page for page in pages if OUTSIDE in get(url, page).text]
        assert get(url, group_address(run)).text.count("is a link or a special file") == 3
        assert all(f"{name} is left out" in get(url, "").text for name in ("linked", "piped"))


def test_only_what_changed_is_read_again_and_a_run_is_hashed_once(runs, tmp_path, monkeypatch):
    run = shutil.copytree(runs / "good", tmp_path / "run")
    follower, read, read_attempt = RunWatcher([run]), [], watcher.read_attempt
    monkeypatch.setattr(watcher, "read_attempt", lambda *given: read.append(given[2]) or read_attempt(*given))

    def state():
        follower.refresh()
        return follower.index.state_of(*(entry.runs for entry in follower.index.entries.values()))

    assert (state(), follower.check(), state(), follower.check()) == ("checking", True, "intact", False)
    index = follower.index
    assert (state(), follower.index, len(read)) == ("intact", index, 4)
    result = run / "attempts/winds/1/result.json"
    result.write_text(result.read_text().replace('"score": 0.5', '"score": 0.25'))
    assert (state(), follower.check(), state(), read[4:]) == ("checking", True, "damaged", [1])


def test_a_half_written_line_waits_and_a_new_try_starts_the_transcript_again(runs, tmp_path):
    run = shutil.copytree(runs / "good", tmp_path / "run")
    attempt, follower, pages = run / "attempts/tides/0", RunWatcher([run]), Pages()
    (attempt / "result.json").unlink()
    follower.refresh()

    def turns(start):
        script = pages.page(follower.index, attempt_address(run).replace("index.html", f"turns-{start}.js"))
        return json.loads(script.removeprefix(b"proctorTurns(").removesuffix(b");\n"))

    known = turns(0)["total"]
    line = json.dumps({"event": "commanded", "time": "2030-01-01T00:00:00+00:00", "command": "\x1b[1mls\x1b[0m\u202e"})
    with (attempt / "events.jsonl").open("a", buffering=1) as log:
        print(line[:30], end="", file=log, flush=True)
        assert turns(known)["rows"] == []
        print(line[30:], file=log)
    assert [row["text"] for row in turns(known)["rows"]] == ["ls\N{REPLACEMENT CHARACTER}"]
    (attempt / "tries/1").mkdir(parents=True)
    (attempt / "events.jsonl").rename(attempt / "tries/1/events.jsonl")
    (attempt / "events.jsonl").write_text(line + "\n")
    assert [row["file"] for row in turns(0)["rows"]] == ["tries/1/events.jsonl"] * (known + 1) + ["events.jsonl"]


def test_a_run_that_is_removed_while_it_is_hashed_is_only_unchecked(runs, tmp_path, monkeypatch):
    run, read = proctor.read_run(shutil.copytree(runs / "good", tmp_path / "run")), Inventory.record

    def read_and_remove(*arguments):
        record = read(*arguments)
        (run.path / "plan.json").unlink()
        return record

    monkeypatch.setattr(Inventory, "record", read_and_remove)
    assert watcher.integrity_of(run) is None


def test_a_run_that_is_removed_leaves_the_others(runs, tmp_path):
    for name in ("good", "tree"):
        shutil.copytree(runs / name, tmp_path / "all" / name)
    with serving([tmp_path / "all"]) as url:
        shutil.rmtree(tmp_path / "all/tree")
        wait_until(lambda: "tree with" not in get(url, "").text)
        assert get(url, group_address(runs / "good")).status == 200
