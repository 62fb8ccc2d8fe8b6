"""Recognising credentials by their form: in text, in variables and among file names."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import cache

from pydantic_core import SchemaValidator, core_schema

_AWS_ID = rb"(?=[A-Z]{0,15}\d)[A-Z0-9]{16}\b"
_ISSUED = {
    b"hf_": rb"[A-Za-z0-9]{30,}",  # Hugging Face
    b"sk-": rb"[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    b"gsk_": rb"[A-Za-z0-9]{30,}",  # Groq
    b"xai-": rb"[A-Za-z0-9]{30,}",
    b"AIza": rb"[\w-]{35}",  # Google
    b"ya29.": rb"[\w-]{30,}",
    b"AKIA": _AWS_ID,
    b"ASIA": _AWS_ID,
    b"ghp_": rb"[A-Za-z0-9]{30,}",  # GitHub
    b"gho_": rb"[A-Za-z0-9]{30,}",
    b"ghs_": rb"[A-Za-z0-9]{30,}",
    b"github_pat_": rb"\w{30,}",
    b"glpat-": rb"[\w-]{20,}",  # GitLab
    b"xoxb-": rb"[\w-]{20,}",  # Slack
    b"xoxp-": rb"[\w-]{20,}",
    b"KGAT_": rb"[A-Za-z0-9]{20,}",  # Kaggle
    b"wandb_v1_": rb"\w{30,}",
    b"pypi-AgE": rb"[\w-]{30,}",
    b"eyJ": rb"[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",  # a JSON web token
}
"""What follows each prefix in the tokens of well-known services."""

_LABELS = rb"""
    token secret password passwd api_key apikey api-key access_key secret_key kaggle_key login(key bearer basic
""".split()
_ASSIGNED = rb"""[\\"'\]]{0,4}+(?: *+[:=] *+| ++)([\\"']{0,4}+)([\w+/.-]{20,}+=*+)(?![(\[])"""
"""What follows a label in `token = "..."`, `"token": "..."` or `--token ...`: any quotation mark, and the value."""

_ISSUED_PATTERNS = {prefix: re.compile(re.escape(prefix) + rest) for prefix, rest in _ISSUED.items()}
_LABELLED_PATTERNS = {label: re.compile(re.escape(label) + _ASSIGNED) for label in _LABELS}
_URL_PASSWORD = re.compile(rb"://[\w.%+-]*+:((?!\$)[\w.%+=~!#$&^-]{2,}+)@[\w.\[-]{2}[\w.:-]{2}")
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----(?:\s|\\+[rn]){1,8}([A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=\s]|\\+[rn/])*)")
_AS_WORDS = bytes(ord("w" if re.match(rb"[\w+/.-]", bytes([byte])) else " ") for byte in range(256))
_LONG_WORD = b"w" * 20
"""Every credential but a URL's password has a stretch of this many such characters."""
_WITHIN_WORD = re.compile(rb"[A-Za-z0-9_+-]\Z")
_AFTER_ESCAPE = re.compile(rb"(?:\\[nrt]|\\u[0-9a-f]{4}|%[0-9A-F]{2}|\[[\d;]*m)\Z")
_MIXED = re.compile(rb"[A-Za-z]\d.*?[A-Za-z]\d")
_WHOLE_KEY = re.compile(rb"(?=.*[A-Z].*[A-Z])(?=.*\d)[A-Za-z0-9+/]{40}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""A secret key of AWS, or a UUID."""
_NAME_IN_CODE = re.compile(rb"\.|[A-Z][a-z]{7}")

_DUMMY = re.compile(r"(?i)dummy|placeholder|example|not.?needed|change.?me|^(?:none|empty|true|false|/.*|\d{0,7})$")
_BY_NAME = (
    (r"PASS(?:WORD|WD|PHRASE)$|(?:^|_)SECRET$", r".+"),
    (r"(?:^|_)(?:PASS|PWD)$", r"(?=.*\d)(?=.*\D)\S{8,}"),
    (r"(?:TOKEN|(?:API|ACCESS|PRIVATE|SECRET)_?KEY|CREDENTIALS?)$", r"(?=.*[A-Za-z])(?=.*\d|.{12})[^\s<>]{8,}"),
)
"""Names of variables, each with the values that are then taken for credentials."""
_MAYBE_SECRET_NAME = re.compile(r"PASSWORD|(?:^|_)(?:TOKEN|KEY|AUTH|PAT|SECRET|CREDENTIALS?|COOKIE|DSN|WEBHOOK)(?:$|_)")
_SETTING_NAME = re.compile(r"(?:^|_)(?:(?:PAD|[BE]OS|UNK|SEP|CLS|MASK|START|STOP|END)_TOKEN|(?:CACHE|SORT|RUN)_KEY)$")

_FILES = """
    .ssh .aws .azure .gnupg .kube .kaggle .huggingface .config/gcloud .config/gh .config/kaggle .docker/config.json
    huggingface/token huggingface/stored_tokens .codex/auth.json .netrc _netrc .pypirc .npmrc .pgpass .s3cfg .boto
    .git-credentials .vault-token .*_history kaggle.json *credentials.json client_secret*.json service?account*.json
    secrets.toml secrets.yaml secrets.yml secrets.json id_rsa id_dsa id_ecdsa id_ed25519 *.env *.p12 *.pfx *.ppk *.jks
"""
_CREDENTIAL_FILE = re.compile("|".join(translate(f"*/{pattern}") for pattern in _FILES.split()))


def find_credentials(text: bytes, *, by_context: bool = True) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each piece of the text that looks like a credential. Pieces may overlap.

    A well-known service's token and a private key are known by their own form. With `by_context`, so is a value
    that only its place marks, as after `password =`; that may also be a harmless hash or example.
    """
    if by_context:
        yield from (match.span(1) for match in _URL_PASSWORD.finditer(text))
    if _LONG_WORD in text.translate(_AS_WORDS):  # weights and most tables have none, and this is quick to see
        yield from _issued_tokens(text)
        yield from (match.span(1) for match in _PRIVATE_KEY.finditer(text))
        yield from _labelled_values(text) if by_context else ()


def _issued_tokens(text: bytes) -> Iterator[tuple[int, int]]:
    for prefix in _occurring(_ISSUED, text):
        for match in _ISSUED_PATTERNS[prefix].finditer(text):
            before = text[max(0, match.start() - 12) : match.start()]
            is_words = prefix == b"sk-" and not re.search(rb"[A-Za-z0-9]{16}", match[0])  # as in sk-learn-style-models
            if not is_words and (not _WITHIN_WORD.search(before) or _AFTER_ESCAPE.search(before)):
                yield match.span()


def _labelled_values(text: bytes) -> Iterator[tuple[int, int]]:
    lowered = text.lower()
    for label in _occurring(_LABELS, lowered):
        for match in _LABELLED_PATTERNS[label].finditer(lowered):
            value = text[match.start(2) : match.end(2)]
            if _is_random(value) and (match[1] or not _NAME_IN_CODE.search(value)):
                yield match.span(2)


def is_credential_variable(name: str, value: str) -> bool:
    """Returns whether a variable's name or value looks secret. `SORT_KEY=date` and `API_KEY=dummy` are not."""
    data = value.encode(errors="replace")
    if any(find_credentials(data)):
        return True
    name = name.upper()
    if _SETTING_NAME.search(name):
        return False
    if _MAYBE_SECRET_NAME.search(name) and _is_random(data):
        return True
    is_named = any(re.search(names, name) and re.fullmatch(values, value, re.DOTALL) for names, values in _BY_NAME)
    return is_named and not _DUMMY.search(value)


def is_credential_file(path: str) -> bool:
    """Returns whether a relative path names a file or folder in which a well-known tool keeps credentials."""
    return bool(_CREDENTIAL_FILE.match(f"/{path}"))


def _occurring(words: Iterable[bytes], text: bytes) -> list[bytes]:
    """Returns the words that are in the text. Pydantic's regular expressions find one ten times faster than `in`."""
    characters = text.decode("latin-1")
    return [word for word in words if _search_for(word).isinstance_python(characters)]


@cache
def _search_for(word: bytes) -> SchemaValidator:
    return SchemaValidator(core_schema.str_schema(pattern=re.escape(word.decode())))


def _is_random(value: bytes) -> bool:
    """Returns whether a value has a long run of mixed letters and digits, as keys do and names and paths do not."""
    parts = re.split(rb"[_./-]", value)
    return bool(_WHOLE_KEY.fullmatch(value)) or any(len(part) >= 16 and _MIXED.search(part[:100]) for part in parts)
