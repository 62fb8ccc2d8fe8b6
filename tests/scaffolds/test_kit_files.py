"""Text files and images, as the kit shows them to a model."""

import base64
import io
import random
import re
import sys

import pytest
from PIL import Image


def shown(kit, path):
    head, data = kit.read_image(path)["image_url"]["url"].split(";base64,")
    image = Image.open(io.BytesIO(base64.b64decode(data)))
    assert head == f"data:image/{image.format.lower()}"
    return image


def test_a_large_photograph_is_scaled_down(kit, tmp_path):
    Image.frombytes("RGB", (2000, 500), random.Random(0).randbytes(3_000_000)).save(tmp_path / "a.bmp")
    image = shown(kit, tmp_path / "a.bmp")
    assert (image.format, image.size) == ("JPEG", (1568, 392))


def test_a_transparent_plot_gets_a_white_ground(kit, tmp_path):
    Image.new("RGBA", (40, 30)).save(tmp_path / "a.png")
    assert shown(kit, tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_a_deep_image_keeps_its_contrast(kit, tmp_path):
    deep = Image.new("I;16", (3, 1))
    deep.putdata([1000, 2000, 6100])
    deep.save(tmp_path / "a.tiff")
    image = shown(kit, tmp_path / "a.tiff")
    assert [image.getpixel((x, 0))[0] for x in range(3)] == pytest.approx([0, 50, 255], abs=1)


def test_without_pillow_a_png_goes_as_it_is_and_other_files_are_refused(kit, tmp_path, monkeypatch):
    for name in ("a.png", "a.bmp"):
        Image.new("L", (4, 4)).save(tmp_path / name)
    data = (tmp_path / "a.png").read_bytes()
    (tmp_path / "large.png").write_bytes(data + bytes(3_000_000))
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert kit.read_image(tmp_path / "a.png")["image_url"]["url"].endswith(base64.b64encode(data).decode())
    for name in ("a.bmp", "large.png"):
        with pytest.raises(ValueError, match="Save it as a PNG or JPEG of at most 3 MB"):
            kit.read_image(tmp_path / name)


def test_a_file_that_is_no_image_is_named(kit, tmp_path):
    (tmp_path / "a.png").write_text("<svg/>")
    with pytest.raises(ValueError, match=r"a\.png cannot be read as an image"):
        kit.read_image(tmp_path / "a.png")


@pytest.mark.usefixtures("kit")
@pytest.mark.parametrize("seed", range(5))
def test_reading_on_from_where_it_says_gives_every_line_once(tmp_path, seed):
    from proctor_agent.files import read_lines

    draw = random.Random(seed)
    lines = ["é " * draw.randrange(40) for _ in range(draw.randrange(1, 200))]
    (path := tmp_path / "a.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    read, ending = [], "at line 1."
    while start := re.search(r"at line (\d+)", ending):
        *piece, ending = read_lines(str(path), int(start[1]), draw.randrange(1, 30), 300).split("\n")
        assert len("\n".join(piece)) <= 300
        read += piece
    assert (read, ending) == (lines, "[End of the file.]")


@pytest.mark.usefixtures("kit")
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_lines_can_be_replaced_as_they_were_shown_and_keep_their_endings(tmp_path, ending):
    from proctor_agent.files import read_lines, replace_text

    (path := tmp_path / "a.py").write_bytes(ending.join([b"a", b"b", b"c", b""]))
    replace_text(str(path), read_lines(str(path), 1, 2, 300).rpartition("\n")[0], "x\ny\nz")
    assert path.read_bytes() == ending.join([b"x", b"y", b"z", b"c", b""])
