import hashlib
import json
import os
import re
import sys
from pathlib import Path

import pytest

from proctor.agents.weights import find_staged, stage_weights
from proctor.core.errors import ProctorError
from proctor.core.files import closed_to_others, files_in
from support import commands


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def content(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files_in(folder)}


def test_a_folder_is_staged_once_as_files_that_others_can_read(tmp_path, empty_home):
    files = {"config.json": "{}", "part/model.bin": "123"}
    before = os.umask(0o077)
    try:
        source = write(tmp_path / "my model", {**files, ".env": "TOKEN=1", ".git/config": "", ".aws/credentials": "x"})
        weights = stage_weights("my model")
    finally:
        os.umask(before)
    assert (weights.name, weights.origin) == ("my-model", str(source))
    assert weights.folder.is_relative_to(empty_home / "weights")
    assert content(weights.folder) == files
    assert not (weights.folder / ".git").exists()
    assert list(closed_to_others(weights.folder)) == []
    inode = (weights.folder / "config.json").stat().st_ino
    assert stage_weights(weights.origin) == weights
    assert (weights.folder / "config.json").stat().st_ino == inode


def test_the_digest_follows_the_content(tmp_path):
    source = write(tmp_path / "model", {"model.bin": "123"})
    first = stage_weights("model")
    os.utime(source / "model.bin", (1, 1))
    assert stage_weights("model").digest == first.digest
    write(source, {"model.bin": "456"})
    assert stage_weights("model").digest != first.digest
    assert content(first.folder) == {"model.bin": "123"}


def test_a_snapshot_of_the_hubs_cache_becomes_plain_files(tmp_path):
    cache = write(tmp_path / "models--maker--tiny", {"blobs/aa": "123"})
    snapshot = cache / "snapshots" / ("0" * 40)
    (snapshot / "onnx").mkdir(parents=True)
    (snapshot / "model.bin").symlink_to("../../blobs/aa")
    (snapshot / "onnx/model.bin").symlink_to("../../../blobs/aa")
    weights = stage_weights(str(snapshot))
    assert weights.name == "tiny"
    assert content(weights.folder) == {"model.bin": "123", "onnx/model.bin": "123"}
    assert not any(path.is_symlink() for path in weights.folder.rglob("*"))


def test_answers_cannot_be_staged(tmp_path, task, empty_home):
    run = write(tmp_path / "all/runs/one", {"plan.json": "{}", "attempts/toy/0/result.json": "{}"})
    prepared = write(empty_home / "prepared/toy", {"answers.csv": ""})
    for origin in (task, task / "private", tmp_path, tmp_path / "all", run / "attempts", prepared):
        with pytest.raises(ProctorError, match="must stay hidden from the agent"):
            stage_weights(str(origin))
    assert not (empty_home / "weights").exists()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda folder: None, "holds no files"),
        (lambda folder: (folder / "a").symlink_to("gone"), "broken link"),
        (lambda folder: (folder / "a").symlink_to("a"), "broken link"),
        (lambda folder: (folder / "a").symlink_to("../toy/private/answers.csv"), "link out of the folder"),
        (lambda folder: (folder / "a").symlink_to("../toy/private"), "link out of the folder"),
        (lambda folder: os.mkfifo(folder / "a"), "special file"),
        (lambda folder: (folder / "a").symlink_to("."), "leads back"),
    ],
)
def test_an_unfit_folder_is_explained(task, make, words):
    Path("model").mkdir()
    make(Path("model"))
    with pytest.raises(ProctorError, match=words):
        stage_weights("model")


def test_what_is_no_folder_is_explained(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    write(tmp_path, {"model.bin": ""})
    cases = {"model.bin": "is a file", "maker/model": r"ml-proctor\[weights\]"}
    cases |= dict.fromkeys(["", "./gone", "/gone", "~gone/x", "a/b/c", "a/b@"], "neither a folder nor a model id")
    for origin, words in cases.items():
        with pytest.raises(ProctorError, match=words):
            stage_weights(origin)


def test_staged_weights_are_found_when_their_folder_is_gone(tmp_path):
    write(tmp_path / "model", {"model.bin": "123"})
    weights = stage_weights("model")
    (tmp_path / "model/model.bin").unlink()
    assert (content(find_staged(weights.digest)), find_staged("0" * 64)) == ({"model.bin": "123"}, None)


@pytest.fixture
def hub(serve, monkeypatch, tmp_path):
    """The routes that Hugging Face's client asks. `failing` files are refused, and all is if it `is_down`."""

    def reply(seen, handler):
        name = seen.path.rpartition("/")[2]
        if site.is_down or (seen.method == "GET" and name in site.failing):
            return 403, {"error": "Refused."}
        if "/tree/" in seen.path:
            return 200, [{"type": "file", "path": each, "size": len(each), "oid": oid(each)} for each in site.files]
        if "/resolve/" in seen.path:
            return 200, name.encode(), {"X-Repo-Commit": site.commit, "ETag": f'"{oid(name)}"'}
        return 200, {"id": "maker/tiny", "sha": site.commit}

    def oid(name):
        return hashlib.sha1(f"blob {len(name)}\0{name}".encode()).hexdigest()

    site = serve(reply)
    site.commit, site.files, site.failing, site.is_down = "a" * 40, ["a.json", "b.bin", "c.bin"], [], False
    for name, value in {"HF_ENDPOINT": site.url, "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.2"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    return site


def test_a_failed_file_keeps_the_rest_and_staged_weights_need_no_hub(hub, home, task):
    hub.failing = ["c.bin"]
    failed = commands.proctor("prepare", task, "--weights", "maker/tiny")
    assert (failed.status, "could not be fetched" in failed.err, list(home.glob("weights/*/digest"))) == (2, True, [])
    hub.failing, hub.requests = [], []
    assert commands.proctor("prepare", task, "--weights", "maker/tiny").status == 0
    fetched = [seen.path for seen in hub.requests if seen.method == "GET" and "/resolve/" in seen.path]
    assert fetched == [f"/maker/tiny/resolve/{hub.commit}/c.bin"]

    hub.is_down = True
    look = ("--command", "cd /home/weights/tiny; ls -A; cat c.bin", "--out", "run", "--json")
    (attempt,) = commands.proctor("run", task, "--weights", "maker/tiny@main", *look).json["attempts"]
    assert commands.console_log(attempt).split() == ["a.json", "b.bin", "c.bin", "c.bin"]
    Path(attempt["path"], "result.json").unlink()
    assert commands.proctor("resume", "run", env={"HF_HUB_OFFLINE": "1"}).status == 0
    assert commands.proctor("prepare", task, "--weights", "maker/tiny@other").status == 2

    hub.is_down, hub.commit = False, "b" * 40
    commands.proctor("prepare", task, "--weights", "maker/tiny")
    assert len(list(home.glob("weights/*/digest"))) == 2


@pytest.mark.slow
def test_a_model_comes_from_the_hub_once(tmp_path, monkeypatch):
    from huggingface_hub import snapshot_download

    weights = stage_weights("timm/resnet18.a1_in1k@main")
    assert weights.name == "resnet18.a1_in1k"
    assert re.fullmatch(r"timm/resnet18\.a1_in1k@[0-9a-f]{40}", weights.origin)
    assert json.loads((weights.folder / "config.json").read_text())["architecture"] == "resnet18"
    assert (weights.folder / "model.safetensors").stat().st_size > 40_000_000
    assert not any(path.is_symlink() or path.name == ".cache" for path in weights.folder.rglob("*"))
    cached = stage_weights(snapshot_download("timm/resnet18.a1_in1k", cache_dir=tmp_path / "hub"))
    assert (cached.name, cached.digest) == (weights.name, weights.digest)
    with pytest.raises(ProctorError, match="could not be fetched"):
        stage_weights("timm/resnet18.a1_in1k@no-such-revision")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert stage_weights(weights.origin) == weights
