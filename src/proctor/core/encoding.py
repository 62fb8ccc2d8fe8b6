"""Turning bytes into text. charset-normalizer ranks the encodings of whatever is not UTF-8."""

import codecs
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

WESTERN = "cp1252"

_UNMARKED = ["utf_16_le", "utf_16_be"]
# What Windows and spreadsheets save, with the commoner first.
_CODE_PAGES = [
    *(WESTERN, "cp1251", "gb18030", "cp932", "cp949", "cp1250", "cp1254"),
    *("cp950", "cp1253", "cp1255", "cp1256", "cp1257", "cp874", "mac_roman"),
]
_ENCODINGS = ["utf_16", "utf_32", *_UNMARKED, *_CODE_PAGES]
# The library looks at a few short stretches, so the middle of each run of ASCII is cut out for it.
_FILLER = rb"(?<=[\t-~]{4})(?:[\t-~]{64}|[\t-~]{4})(?=[\t-~]{4})"


@dataclass(frozen=True)
class Decoded:
    encoding: str
    text: str
    is_likeliest: bool = True
    """Whether the library ranks no other encoding above this one."""

    @property
    def is_guessed(self) -> bool:
        """Whether the encoding is a code page, which the bytes alone can never prove."""
        return not self.encoding.startswith("utf")


def decodings(data: bytes) -> list[Decoded]:
    """Return each encoding that the bytes could have, best first, with an excerpt as it reads in that one.

    There is always one, since Mac Roman decodes any bytes. Of those that read equally well, the commoner comes first:
    left to itself, the library takes most Western European text for Central European or Chinese.
    """
    from charset_normalizer import from_bytes

    excerpt, impossible = re.sub(_FILLER, b"", data), [] if b"\0" in data[:16] else _UNMARKED
    matches = from_bytes(excerpt, cp_isolation=_ENCODINGS, cp_exclusion=impossible, threshold=math.inf)
    ranked = []
    for each in matches:
        is_worse = each.chaos > matches[0].chaos + 0.005 or each.coherence < matches[0].coherence - 0.02
        place = min(map(_ENCODINGS.index, each.could_be_from_charset))
        ranked.append((is_worse, place, Decoded(_ENCODINGS[place], str(each), not matches[0] < each)))
    return [decoded for _, _, decoded in sorted(ranked)]


def mojibake_forms(texts: Collection[str]) -> Iterator[dict[str, str]]:
    """For each wrong way to save and open text, yield the texts that it changes, with what they become."""
    for page in ("ascii", "latin_1", *_CODE_PAGES):
        for saved, opened in (("utf_8", page), (page, "utf_8"), (page, page)):
            forms = {text: text.encode(saved, "replace").decode(opened, "replace") for text in texts}
            yield {text: form for text, form in forms.items() if form != text}


def decode(data: bytes) -> Decoded:
    """Decode a file, or its first part, as any editor may have saved it. Never raises."""
    try:
        return Decoded("utf_8", codecs.getincrementaldecoder("utf-8-sig")().decode(data))
    except UnicodeDecodeError:
        encoding = decodings(data)[0].encoding
        return Decoded(encoding, data.decode(encoding, "replace"))
