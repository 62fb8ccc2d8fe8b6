"""An image file as a part of a message, in a format and a size that providers take."""

import base64
import io
from pathlib import Path

from proctor_agent.transport import Json

_MAX_SIDE = 1568
"""Pixels. Anthropic scales a longer side down to this for most models."""
_MAX_BYTES = 3_000_000
"""As base64 this is 4 MB, which is Groq's limit."""
_SMALL_BYTES = 500_000
"""A PNG over this goes as a JPEG, since every later request carries the image again."""
_FORMATS = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg"}


def read_image(path: str | Path) -> Json:
    """A part for the `content` list of a user's or a tool's message. Raises ValueError if the file cannot be shown.

    With Pillow it reads any format and scales a large image down. Without, it takes a PNG or JPEG as it is.
    """
    if not Path(path).is_file():
        raise ValueError(f"{path} is not a file.")
    try:
        data = _converted(Path(path))
    except ImportError:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    kind = next((kind for start, kind in _FORMATS.items() if data.startswith(start)), None)
    if not kind or len(data) > _MAX_BYTES:
        raise ValueError(f"{path} cannot be shown. Save it as a PNG or JPEG of at most {_MAX_BYTES // 10**6} MB.")
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{base64.b64encode(data).decode()}"}}


def _converted(path: Path) -> bytes:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image ({error}). Save it as a PNG or JPEG.") from None
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which a plain conversion would clip to white
        image = image.convert("F")
        low, high = (float(str(value)) for value in image.getextrema())
        scale = 255 / (high - low or 1)
        image = image.point(lambda value: value * scale - low * scale)
    image = image.convert("RGBA")
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    # A transparent plot has black text.
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    image.save(saved := io.BytesIO(), "PNG")
    if saved.tell() > _SMALL_BYTES:
        image.save(saved := io.BytesIO(), "JPEG", quality=85)
    return saved.getvalue()
