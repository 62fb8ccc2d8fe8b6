"""Whole runs, in real sandboxes. The only servers are the tests' own, on loopback."""

import json
import os
import shlex
from pathlib import Path

import pytest

from support.commands import as_ordinary_user, console_log, proctor
from support.events import read_events


@pytest.fixture
def run(home, task):
    def run(command, *options, prefix=()):
        done = proctor("run", task, "--command", command, "--json", "--out", "run", *options, prefix=prefix)
        assert done.status == 0, done.err
        (done.attempt,) = done.json["attempts"]
        done.lines = console_log(done.attempt).splitlines()
        done.events = list(read_events(Path(done.attempt["path"]) / "events.jsonl"))
        return done

    return run


def of_kind(done, kind):
    return [event for event in done.events if event["event"] == kind]


def block(task, *urls):
    config = task / "task.toml"
    config.write_text(f"blocked_urls = {json.dumps(urls)}\n{config.read_text()}")


def python(code):
    return f"python -c {shlex.quote(code)}"


def status_of(url, options=""):
    return f"curl -s -o /dev/null -w '%{{http_code}}\\n' {options} {url}"


def test_by_default_there_is_no_way_out(run, serve):
    site = serve()
    done = run(f"{status_of(site.url)}; {status_of(site.url, '-x localhost:5802')}; env | grep -i _proxy=")
    assert (done.lines, site.connections) == (["000", "000"], 0)


def test_curl_and_python_reach_listed_servers_and_only_through_the_proxy(run, serve, task, certificate):
    plain, secure, unlisted = serve(), serve(tls=True), serve()
    (task / "public/site.pem").write_text(certificate.read_text())
    fetch = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"
    commands = [
        "export SSL_CERT_FILE=/home/data/site.pem CURL_CA_BUNDLE=/home/data/site.pem",
        *(f"curl -sS {site.url}/curl; echo; {python(fetch)} {site.url}/python" for site in (plain, secure)),
        status_of(unlisted.url),
        status_of(plain.url, "--noproxy '*'"),
        status_of("$PROCTOR_GATEWAY/status"),
    ]
    done = run("\n".join(commands), "--network", "allowlist", "--allow", plain.authority, "--allow", secure.authority)
    assert done.lines == ["page /curl", "page /python"] * 2 + ["403", "000", "200"]
    requests = of_kind(done, "network_request")
    urls = [f"{plain.url}/curl", f"{plain.url}/python", secure.authority, secure.authority]
    assert sorted(event["url"] for event in requests) == sorted(urls)
    assert all(event["sent"] > 0 and event["received"] > 0 for event in requests)
    assert [event["reason"] for event in of_kind(done, "network_refused")] == ["not_listed"]
    assert unlisted.connections == 0


def test_the_open_network_spares_the_host_and_keeps_blocked_urls_secret(run, serve, task):
    listed, unlisted = serve(), serve()
    block(task, f"{listed.url}/winning-method")
    commands = [
        status_of(f"{listed.url}/free"),
        status_of(f"{listed.url}/winning-method/code.zip"),
        status_of(f"{listed.url}/free", "--proxytunnel"),
        status_of(unlisted.url),
        "{ env; cat /home/instructions.txt /home/data/*; } | grep -c 'winning.method'",
    ]
    done = run("\n".join(commands), "--network", "open", "--allow", listed.authority)
    assert done.lines == ["200", "403", "000", "403", "0"]
    assert [event["reason"] for event in of_kind(done, "network_refused")] == ["blocked", "blocked", "not_public"]
    assert ([seen.path for seen in listed.requests], unlisted.connections) == (["/free"], 0)


def test_a_listed_server_on_the_hosts_loopback_leaves_localhost_to_the_sandbox(run, serve):
    site = serve(address="127.0.0.1")
    command = f"{status_of(site.url)}; {status_of('$PROCTOR_GATEWAY/status')}"
    assert run(command, "--network", "allowlist", "--allow", site.authority).lines == ["200", "200"]
    assert len(site.requests) == 1


def test_a_download_that_the_time_limit_cuts_is_recorded(run, serve):
    def reply(seen, handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + b"x" * 5000)
        handler.rfile.read(1)

    site = serve(reply)
    done = run(f"curl -s {site.url}", "--network", "allowlist", "--allow", site.authority, "--time", "2s")
    assert done.attempt["ended"] == "time"
    (event,) = of_kind(done, "network_request")
    assert event["received"] > 5000
    assert event["error"]


def test_the_plan_and_the_terminal_say_what_the_network_exposes(run, task):
    block(task, "*2401.00001*")
    done = run("true", "--network", "open")
    assert "without a host" in " ".join(done.err.split())
    assert "without a host" in Path("run/plan.json").read_text()


def test_the_research_tools_work_without_a_network_and_leak_no_key(run, services, task):
    block(task, "web.test/secret")
    services.pages = [
        {"title": name, "url": f"https://web.test/{name}", "publishedDate": day, "text": "..."}
        for name, day in [("old", "2019-01-01"), ("secret", "2019-01-01"), ("new", "2021-01-01")]
    ]
    services.papers = [{"paperId": "a" * 40, "title": "cited", "publicationDate": "2018-01-01"}]
    calls = {"web_search": {"query": "x"}, "paper_search": {"query": "x"}, "paper_citations": {"paper_id": "a" * 40}}
    commands = [f"curl -s $PROCTOR_GATEWAY/tools/{name} -d '{json.dumps(body)}'; echo" for name, body in calls.items()]
    commands += ["curl -s $PROCTOR_GATEWAY/status; echo; env"]
    done = run("\n".join(commands), "--tool", "web_search", "--tool", "papers", "--cutoff", "2020-01-01")
    titles = [[found["title"] for found in json.loads(line)["results"]] for line in done.lines[:3]]
    assert titles == [["old"], ["cited"], ["cited"]]
    assert json.loads(done.lines[3])["tools"] == [event["tool"] for event in of_kind(done, "research")] == list(calls)
    assert not [path for path in Path("run").rglob("*") if path.is_file() and services.key in path.read_text()]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tool", "web_search"], "EXA_API_KEY"),
        (["--network", "allowlist"], "--allow"),
        (["--weights", "./gone"], "neither a folder"),
    ],
)
def test_wrong_use_stops_the_run_before_it_starts(home, task, options, words):
    done = proctor("run", task, "--command", "true", "--out", "run", *options)
    assert done.status == 2
    assert words in " ".join(done.err.split())
    assert not Path("run/plan.json").exists()


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_weights_can_be_read_but_not_changed(run, tmp_path, user):
    if user == "root" and os.geteuid() != 0:
        pytest.skip("needs root")
    (tmp_path / "tiny").mkdir(mode=0o700)
    (tmp_path / "tiny/.blob").write_text("123\n")
    (tmp_path / "tiny/.blob").chmod(0o600)
    (tmp_path / "tiny/model.bin").symlink_to(".blob")
    prefix = as_ordinary_user(tmp_path) if user != "root" and os.geteuid() == 0 else ()
    command = "cd /home/weights/tiny; cat *; touch model.bin new 2>&1 | grep -c cannot; grep -c $PWD ../../*.txt"
    assert run(command, "--weights", "tiny", prefix=prefix).lines == ["123", "2", "1"]
