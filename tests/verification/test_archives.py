"""A stranger's archive is opened whole, or refused without a trace."""

import io
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor import ProctorError
from proctor.verification import archives
from proctor.verification.archives import open_run
from support.forging import contents

FILES = {"plan.json": b"{}", "attempts/toy/0/code/é.py": b"print(1)\n" * 50, "attempts/toy/0/logs/empty": b""}


def as_zip(entries, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("run.zip", "w") as archive:
        for name, data, *mode in entries:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode[0] << 16 if mode else 0
            archive.writestr(info, data, method)
    return "run.zip"


def as_tar(entries, packing="gz", **headers):
    with tarfile.open("run.tar", f"w:{packing}", **({"preset": 0} if packing == "xz" else {})) as archive:
        for name, data, *kind in entries:
            info = tarfile.TarInfo(name)
            info.size, info.type, info.linkname = len(data), kind[0] if kind else tarfile.REGTYPE, "plan.json"
            info.pax_headers = headers
            archive.addfile(info, io.BytesIO(data))
    return "run.tar"


def refusal(archive, home, **options):
    with pytest.raises(ProctorError) as caught, open_run(archive, **options):
        pass
    assert list(home.glob("scratch-v2/*")) == []
    return str(caught.value)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
@pytest.mark.parametrize("layout", [("run", "."), (".", "run")])
def test_each_form_with_the_run_at_its_top_or_in_a_folder(form, layout):
    for name, data in FILES.items():
        Path("run", name).parent.mkdir(parents=True, exist_ok=True)
        Path("run", name).write_bytes(data)
    Path("run/attempts/toy/0/code/é.py").chmod(0o4755)
    with open_run(shutil.make_archive("packed", form, *layout)) as run:
        assert contents(run) == FILES
        assert stat.S_IMODE((run / "attempts/toy/0/code/é.py").stat().st_mode) == 0o755
    assert not run.exists()


def test_zips_as_macos_and_windows_write_them():
    as_zip([("run/plan.json", b"{}"), ("run/XX", b"a"), ("__MACOSX/run/._plan.json", b"\0")])
    Path("run.zip").write_bytes(Path("run.zip").read_bytes().replace(b"XX", "é".encode()))
    with open_run("run.zip") as run:
        assert contents(run) == {"plan.json": b"{}", "é": b"a"}
    with zipfile.ZipFile("run.zip", "w") as archive:
        info = zipfile.ZipInfo("run\\plan.json")
        info.create_system = 0
        archive.writestr(info, "{}")
    with open_run("run.zip") as run:
        assert contents(run) == {"plan.json": b"{}"}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", [as_zip, as_tar])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../../../escaped", "outside the folder"),
        ("a/../../../../escaped", "outside the folder"),
        ("{tmp}/escaped", "outside the folder"),
        ("./plan.json", "name of another entry"),
        ("plan.json", "name of another entry"),
        ("plan.json/a/b", "name of another entry"),
        ("a/" * 200 + "b", "too long a name"),
        ("a" * 300, "too long a name"),
    ],
)
def test_names_that_are_refused(pack, name, cause, empty_home, tmp_path):
    assert cause in refusal(pack([("plan.json", b"{}"), (name.format(tmp=tmp_path), b"x")]), empty_home)
    assert list(tmp_path.rglob("escaped")) == []


@pytest.mark.parametrize(
    ("pack", "kind", "cause"),
    [
        (as_zip, stat.S_IFLNK, "is a link"),
        (as_zip, stat.S_IFCHR, "is a device"),
        (as_tar, tarfile.SYMTYPE, "is a link"),
        (as_tar, tarfile.LNKTYPE, "is a link"),
        (as_tar, tarfile.BLKTYPE, "is a device"),
        (as_tar, tarfile.FIFOTYPE, "special file"),
    ],
)
def test_only_plain_files_are_unpacked(pack, kind, cause, empty_home):
    said = refusal(pack([("plan.json", b"{}"), ("odd", b"", kind)]), empty_home)
    assert "'odd' is" in said
    assert cause in said


@pytest.mark.parametrize("pack", [as_zip, as_tar])
def test_the_limits_on_size_disk_and_entries(pack, empty_home, monkeypatch):
    archive = pack([("plan.json", b"{}"), ("a/b/zeros", bytes(2**21))])
    assert "past the limit of 1 MB. If you trust it, raise --max-size" in refusal(archive, empty_home, max_size=2**20)
    with open_run(archive, max_size=2**22) as run:
        assert (run / "a/b/zeros").stat().st_size == 2**21
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=65 * 2**20))
        assert "the disk has free" in refusal(archive, empty_home)
    monkeypatch.setattr(archives, "MAX_ENTRIES", 3)
    assert "over 3 entries" in refusal(archive, empty_home)


def test_what_would_be_unpacked_into_memory_is_refused(empty_home):
    assert "too large" in refusal(as_tar([("plan.json", b"{}")], comment="x" * 2**21), empty_home)
    assert "deflate" in refusal(as_zip([("plan.json", b"{}")], zipfile.ZIP_BZIP2), empty_home)


def test_what_holds_no_run_or_several(empty_home):
    assert "has no plan.json" in refusal(as_zip([("a/b/plan.json", b"{}")]), empty_home)
    assert "holds 2 runs" in refusal(as_zip([("a/plan.json", b"{}"), ("b/plan.json", b"{}")]), empty_home)
    assert "does not exist" in refusal("nothing", empty_home)
    for data in (b"", b"id,y\n" * 500):
        Path("table.csv").write_bytes(data)
        assert "no zip or tar archive" in refusal("table.csv", empty_home)


@pytest.mark.parametrize("packing", ["zip", "", "gz", "xz"])
@given(st.data())
def test_a_damaged_archive_opens_or_is_refused_in_words(empty_home, packing, data):
    archive = Path(as_zip(FILES.items()) if packing == "zip" else as_tar(FILES.items(), packing))
    packed = bytearray(archive.read_bytes())
    at = data.draw(st.integers(0, min(len(packed), 3000) - 1))
    packed[at] ^= data.draw(st.integers(1, 255))
    archive.write_bytes(packed[:at] if data.draw(st.booleans()) else packed)
    try:
        with open_run(archive) as run:
            assert run.is_relative_to(empty_home)
    except ProctorError as error:
        said = str(error)
        assert said.startswith(archive.name)
    assert list(empty_home.glob("scratch-v2/*")) == []
