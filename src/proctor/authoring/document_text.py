"""Extracting the text of a PDF, Markdown or text document."""

import logging
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.encoding import decode
from proctor.core.errors import ProctorError
from proctor.core.read_limits import read_limited
from proctor.core.text import counted, first_few, well_formed

if TYPE_CHECKING:
    from pypdf import PageObject

SUFFIXES = (".md", ".markdown", ".txt", ".pdf")

MAX_FILE = 2**28
_MAX_TEXT = 2_000_000
_MIN_LETTERS = 200
_MIN_ON_A_PAGE = 100
"""A scan's page may still have a stamp or a page number as text."""
_EMBEDDED_IMAGE = re.compile(r"data:[\w/+.-]+;base64,[A-Za-z0-9+/=]+")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f\xad\u200b\ufeff]")


@dataclass(frozen=True)
class Document:
    text: str
    notes: list[str]


def read_document(path: Path) -> Document:
    """Return a document's text. Raises ProctorError if it is unreadable, too long or nearly empty."""
    data = read_limited(path, MAX_FILE)
    notes: list[str] = []
    if data.startswith(b"%PDF-") or (path.suffix.lower() == ".pdf" and b"%PDF-" in data[:1024]):
        text = _pdf_text(path, notes)
    elif path.suffix.lower() == ".pdf":
        raise ProctorError("It is not a PDF, whatever its name says; it may be an error page. Download it again.")
    else:
        text = _EMBEDDED_IMAGE.sub("", _decoded(data, notes))
    # NFKC takes ligatures apart, which typeset text is full of.
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", well_formed(re.sub(r"\r\n?|\f", "\n", text)))).strip()
    if len(text) > _MAX_TEXT:
        raise ProctorError(f"It has {len(text):,} characters, and a paper may have {_MAX_TEXT:,}. Give one a file.")
    if _letters(text) < _MIN_LETTERS:
        raise ProctorError(f"It has only {counted(_letters(text), 'letter')}. Give the paper's whole text.")
    return Document(text, notes)


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _decoded(data: bytes, notes: list[str]) -> str:
    decoded = decode(data)
    # Text that was drawn from a PDF has a stray NUL here and there.
    head = decoded.text[:4096]
    has_nuls = head.count("\0") > len(head) / 20
    if has_nuls or data.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8")):
        raise ProctorError("It is not text or a PDF. Unpack it, or save it as a PDF or as UTF-8 text.")
    if decoded.is_guessed:
        notes.append(f"Read as {decoded.encoding} text, since the file is not UTF-8.")
    return decoded.text


def _pdf_text(path: Path, notes: list[str]) -> str:
    try:
        import pypdf
    except ImportError:
        raise ProctorError("Reading a PDF needs an extra. Run `pip install 'ml-proctor[pdf]'`, or give text.") from None
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = [_page_text(page) for page in pypdf.PdfReader(path).pages]
    except pypdf.errors.FileNotDecryptedError:
        raise ProctorError("The PDF is encrypted. Open it with its password, and save a copy without one.") from None
    except pypdf.errors.DependencyError:
        raise ProctorError("The PDF is encrypted. Run `pip install cryptography`, or save a plain copy.") from None
    except Exception as error:  # a damaged file makes the parser raise anything
        raise ProctorError(f"The PDF is damaged ({str(error)[:100]}). Download it again.") from None
    if not any(page is not None for page in pages):
        raise ProctorError("The PDF is damaged: none of its pages can be read. Download it again.")
    bare = [str(number) for number, page in enumerate(pages, 1) if _letters(page or "") < _MIN_ON_A_PAGE]
    if len(bare) == len(pages):
        raise ProctorError("The PDF has next to no text, so it is probably a scan. Run it through OCR first.")
    if bare:
        notes.append(f"Little or no text could be read on {counted(len(bare), 'page')}: {first_few(bare)}.")
    return "\n\n".join(filter(None, pages))


def _page_text(page: "PageObject") -> str | None:
    """Return a page's text and link targets, since "our code is here" shows none; or None if it is damaged."""
    from pypdf.errors import DependencyError

    try:
        text = page.extract_text()
    except DependencyError:
        raise
    except Exception:
        return None
    targets: list[str] = []
    with suppress(Exception):
        for annotation in page.annotations or ():
            with suppress(Exception):
                target = annotation.get_object()["/A"]["/URI"]
                targets.append(target.decode() if isinstance(target, bytes) else str(target))
    return "\n".join([text, *(f"[This page links to {each} ]" for each in dict.fromkeys(targets) if each not in text)])
