"""What a published site holds, and where it may be written."""

import html
import json
import re
import shutil
from urllib.parse import urldefrag

import pytest
from hypothesis import given
from hypothesis import strategies as st
from viewer.scenes import SECRET, attempt_address, group_address, text_of, write_site_of

from proctor.core.errors import ProctorError
from proctor.core.home import PACKAGE
from proctor.records.additions import add_record
from proctor.records.audits import Audit
from proctor.viewer.files import excerpt_of
from proctor.viewer.privacy import without_paths
from proctor.viewer.trees import tree_of
from support.commands import proctor
from support.forging import forge_plan
from support.made_up import scored, write_run
from support.transcripts import rewrite, shell


def audit(attempt, source, *citations):
    finding = {"source": source, "kind": "copied", "verdict": "suspicious", "message": "Alike.", "citations": citations}
    facts = {"task": "tides", "seed": 0, "created": "2026-01-01T00:00:00Z", "verdict": "suspicious"}
    add_record(attempt, "audits", Audit.model_validate({**facts, "findings": [finding]}))


def test_every_link_leads_to_a_file_of_the_site(site):
    links = [
        (file, link)
        for file in site.rglob("*.html")
        for link in re.findall(r'<\w+ [^<>]*?(?:href|src)="(.*?)"', file.read_text())
    ]
    assert len(links) > 500
    for file, link in links:
        target = (file.parent / urldefrag(html.unescape(link)).url).resolve() if link[0] != "#" else file
        assert target.is_file(), (file, link)
        assert target.is_relative_to(site)


def test_it_holds_no_path_of_this_machine(runs, site, tmp_path):
    assert str(runs.parent) not in text_of(site)
    run = shutil.copytree(runs / "good", tmp_path / "moved/run")
    paths = f"{run}/attempts\n{PACKAGE}/cli\n{runs.parent}/tasks/tides and /home/code/solve.py"
    detail = "The disk is full (/mnt/alice/cache/file)."
    rewrite(run / "attempts/tides/0", [shell("pwd", paths)], {"logs/console.log": paths}, ended="disk", detail=detail)
    (run / "attempts/tides/1/result.json").write_text("{")
    text = text_of(write_site_of([run], tmp_path / "site"))
    assert not [path for path in (tmp_path, PACKAGE, runs.parent, "/mnt/alice") if str(path) in text]
    assert all(kept in text for kept in ("/home/code/solve.py", "The disk is full (…/file)", "result.json is damaged"))


def test_a_message_keeps_addresses_and_the_sandboxs_paths():
    message = "See https://example.org/a/b, /home/data/train.csv, code/a/b.py and </b></i>."
    assert without_paths(message) == message


def test_the_solution_is_never_published(runs, site, tmp_path):
    assert SECRET in (runs / "reference/attempts/tides/0/logs/console.log").read_text()
    assert SECRET not in text_of(site)
    assert [file.name for file in (site / attempt_address(runs / "reference")).parent.iterdir()] == ["index.html"]
    reference, copier = (shutil.copytree(runs / name, tmp_path / name) for name in ("reference", "hostile"))
    rewrite(reference / "attempts/tides/0", [shell("cat", SECRET)], problems=[SECRET], detail=SECRET, ended="disk")
    audit(reference / "attempts/tides/0", "rules", {"file": "code/copy.py", "line": 1, "quote": SECRET})
    own = {"file": "code/solve.py", "line": 2, "quote": "mean"}
    audit(copier / "attempts/tides/0", "plagiarism", own, {"file": "solutions/reference.py", "quote": SECRET})
    text = text_of(write_site_of([reference, copier], tmp_path / "site"))
    assert SECRET not in text
    assert '.html#L2">code/solve.py, line 2</a>' in text


def test_without_attempts_an_earlier_sites_go_too_and_the_owners_files_stay(runs, site, tmp_path):
    folder = shutil.copytree(site, tmp_path / "site")
    (folder / "CNAME").write_text("example.org")
    (folder / "assets/logo.svg").write_text("<svg/>")
    write_site_of([runs], folder, attempts=False)
    assert (folder / "assets/logo.svg").exists()
    assert "attempts/" not in text_of(folder)
    names = [".proctor-site", "CNAME", "assets", "curves.html", "grid.html", "groups", "index.html", "tasks"]
    assert sorted(file.name for file in folder.iterdir()) == names


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("run", "is a run"),
        ("run/logs/site", "is a run"),
        ("other/site", "is a run"),
        ("link/site", "is a run"),
        ("notes", "neither an empty folder nor"),
        ("notes/index.html", "neither an empty folder nor"),
    ],
)
def test_it_refuses_a_run_and_a_folder_that_is_not_a_site(runs, tmp_path, target, said):
    run = shutil.copytree(runs / "tree", tmp_path / "run")
    shutil.copytree(runs / "tree", tmp_path / "other")
    (tmp_path / "link").symlink_to(run)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/index.html").write_text("Mine.")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(ProctorError, match=said):
        write_site_of([run], tmp_path / target)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_site_that_does_not_list_its_pages_is_left_alone(runs, tmp_path):
    (tmp_path / "site/attempts").mkdir(parents=True)
    (tmp_path / "site/.proctor-site").touch()
    with pytest.raises(ProctorError, match="earlier release"):
        write_site_of([runs / "tree"], tmp_path / "site")


def test_damage_is_named_and_the_rest_is_shown(runs, tmp_path):
    tree, good, broken = (shutil.copytree(runs / name, tmp_path / "all" / name) for name in ("tree", "good", "poor"))
    (broken / "plan.json").write_text("{")
    (good / "attempts/winds/1/result.json").write_text("[]")
    (tree / "attempts/tides/0/logs/state.json").write_text('{"nodes": 3}')
    log = tree / "attempts/tides/0/events.jsonl"
    first, _, *rest = log.read_text().splitlines(keepends=True)
    log.write_text("".join([first, "\0torn\n", *rest]))
    done = proctor("report", tmp_path / "all", "--html", tmp_path / "site")
    site = tmp_path / "site"
    assert "poor is left out" in (site / "index.html").read_text(), done.err
    assert "winds, seed 1</a><small>" in (site / group_address(good)).read_text()
    assert "line 2 is not an event" in (site / group_address(tree)).read_text()  # as a fault of the record
    page = site / attempt_address(tree)
    assert "the search tree cannot be shown" in page.read_text()
    turns = (page.parent / "turns-0.js").read_text()
    assert "Line 2 of events.jsonl is damaged" in turns
    assert "Shift it less." in turns


def test_without_the_task_as_it_was_there_is_no_diff(runs, tmp_path):
    run = shutil.copytree(runs / "program", tmp_path / "run")
    changed = shutil.copytree(runs.parent / "tasks/factors", tmp_path / "factors")
    (changed / "starter/method.py").write_text(SECRET)
    forge_plan(run, lambda plan: plan["tasks"][0].update(origin=str(changed)))
    text = text_of(write_site_of([run], tmp_path / "site"))
    assert "changes from its starter cannot be shown" in text
    assert SECRET not in text


ODD = (
    st.none() | st.booleans() | st.integers(-3, 8) | st.just(10**400) | st.floats() | st.text(max_size=3) | st.just([])
)
NODES = st.dictionaries(st.sampled_from(["parent", "metric", "operator", "plan", "code", "number"]), ODD)


@given(st.lists(NODES | ODD, max_size=8))
def test_any_journal_gives_a_tree_whose_nodes_each_have_a_place(nodes):
    tree = tree_of(json.dumps({"nodes": nodes}).encode(), "lower")
    assert len({(node.depth, node.row) for node in tree.nodes}) == len(nodes)
    assert all(node.parent is None or node.parent < node.number for node in tree.nodes)
    assert (tree.best and tree.best.metric) == min((n.metric for n in tree.nodes if n.metric is not None), default=None)


@given(st.text("ab\n", max_size=200))
def test_an_excerpt_is_bounded_and_is_the_start_and_the_end(tmp_path, text):
    (tmp_path / "log").write_text(text)
    excerpt = excerpt_of(tmp_path, "log", 80, 16)
    head, tail = "\n".join(excerpt.head), "\n".join(excerpt.tail)
    assert text.startswith(head)
    assert text.removesuffix("\n").endswith(tail if excerpt.left_out else tail or head)
    assert len(head + tail) <= 80
    assert len(excerpt.head + excerpt.tail) <= 17


def test_a_subtasks_spread_is_named_as_a_standard_deviation(tmp_path):
    """Every other ± of a site is a standard error."""
    facts = {"id": "near", "primary": True, "metric": "points", "direction": "higher", "status": "scored"}
    run = write_run(tmp_path / "run", {"tides": [scored(2, subtasks=[{**facts, "score": 2, "sd": 0.5}])]})
    proctor("report", run, "--html", tmp_path / "site")
    assert "± is the standard deviation over seeds." in text_of(tmp_path / "site")
