"""Secrets are masked in every common spelling, and ordinary text is left alone."""

import base64
import io
import json
import sysconfig
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.core.credentials import is_credential_file, is_credential_variable
from proctor.core.home import CATALOG
from proctor.core.masking import Masker

SECRET = 'open/sesame "42" é'
# Put together here, so that no scanner takes this file for a leak.
RANDOM = "a8Kd93mZq1" + "Xv7Lp2Rt5Nc4" + "Wy6Bh0JsUe3G"
KEY_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" + "BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"


@pytest.mark.parametrize(
    "spell", [str, json.dumps, lambda text: json.dumps(json.dumps(text)), lambda text: quote(text, safe="")]
)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    masked = Masker([SECRET]).mask_text(f"before {spell(SECRET)} after")
    assert masked.replace("*", "").replace("\\", "").replace('"', "") == "before  after"


@pytest.mark.parametrize("before", ["", "u:", "us:", "user:"])
def test_a_secret_in_base64_cannot_be_decoded(before):
    encoded = base64.b64encode(f"{before}{SECRET}\n".encode())
    assert b"sesame" not in base64.b64decode(Masker([SECRET]).mask(encoded).replace(b"*", b"A"))


@pytest.mark.parametrize(
    "form",
    [
        "hf_{}",
        "\x1b[1mghp_{}",
        "key%3Dsk-ant-api03-{}",
        'WANDB_API_KEY = "{}"',
        "aws_secret_access_key={}",
        '{{"token": "{}"}}',
        "login --token {}",
        'wandb.login(key="{}")',
        "postgres://me:Pa$${}@example.org/db",
        "machine example.org login me password {}",
        "Authorization: Bearer {}",
        "postgres://me:{}@example.org/db",
    ],
)
def test_what_looks_like_a_credential_is_masked(form):
    text = "line\n" + form.format(RANDOM)
    assert RANDOM[:12] not in Masker().mask_text(text)
    (masked,) = json.loads(Masker().mask_json(json.dumps([text]).encode()))
    assert masked == Masker().mask_text(text)
    assert Masker().exact().mask_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "token = getAuthTokenFromEnvironmentVariable()",
        'tokenizer_revision = "607a30d783dfa663caf39e06633721c8d4cfcd7e"',
        "from transformers import hf_AutoModelForSequence",
        "a sk-learn-style-estimator-interface, and task-a8Kd93mZq1Xv7Lp2Rt5Nc4",
        'token = "sentence-transformers/all-MiniLM-L6-v2"',
        "https://user:${PASSWORD}@example.org and http://localhost:5000/a@b",
        "max_tokens=16000",
        "pad_token = Wav2Vec2CTCTokenizer.pad_token; f(token=Wav2Vec2CTCTokenizer)",
        "basic = Wav2Vec2FeatureExtractor(); cls_token = patch16x16embed224v2x(x)",
        "peptide ASIAGKLLMNPQRSTVWYAC",
    ],
)
def test_ordinary_text_stays(text):
    assert Masker().mask_text(text) == text


def test_ordinary_code_stays():
    """Masking a name would break an agent."""
    files = [*CATALOG.glob("**/*.py"), *CATALOG.glob("agents/*/*.*"), *Path(sysconfig.get_path("stdlib")).glob("*.py")]
    assert len(files) > 300
    assert [file for file in files if Masker().mask(data := file.read_bytes()) != data] == []


@given(st.lists(st.integers(1, 90), min_size=1, max_size=30))
def test_a_stream_is_masked_however_it_is_cut(sizes):
    pem = "-----BEGIN PRIVATE " + "KEY-----\n{0}\n{0}\n-----END PRIVATE KEY-----"
    text = f"a {SECRET} b\nhf_{RANDOM}\r{pem.format(KEY_BODY)}\nlast {SECRET}".encode()
    file, place = io.BytesIO(), 0
    with Masker([SECRET]).stream(file) as stream:
        for size in [*sizes, len(text)]:
            stream.write(text[place : place + size])
            place += size
    assert len(file.getvalue()) == len(text)
    assert file.getvalue().replace(b"*", b"").split() == (b"a b " + pem.format("").encode() + b" last").split()


@pytest.mark.parametrize("place", [8180, 16380, 2**20 - 5])
def test_a_secret_in_an_endless_line_is_masked(place):
    text, file = b"." * place + SECRET.encode() + b"." * 20_000, io.BytesIO()
    with Masker([SECRET]).stream(file) as stream:
        for start in range(0, len(text), 4096):
            stream.write(text[start : start + 4096])
    assert file.getvalue() == b"." * place + b"*" * len(SECRET.encode()) + b"." * 20_000


def test_json_stays_valid_where_a_secret_begins_inside_an_escape():
    document = json.dumps({"said": "one\nightfall-7", "count": 123456789}).encode()
    assert json.loads(Masker(["nightfall-7", "123456789"]).mask_json(document)) == json.loads(document)


@pytest.mark.parametrize(
    ("name", "value", "is_credential"),
    [
        ("HF_TOKEN", "hf_abc123def456", True),
        ("DB_PASSWORD", "hunter2", True),
        ("WANDB_API_KEY", "0123456789abcdef", True),
        ("KAGGLE_KEY", RANDOM.lower(), True),
        ("ANYTHING", f"hf_{RANDOM}", True),
        ("DATABASE_URL", "postgres://me:pw@example.org/db", True),
        ("PGPASSWORD", "correct-horse-battery", True),
        ("DB_PASS", "Tr0ub4dor&3xyz", True),
        ("EXA_KEY", "123e4567-e89b-12d3-a456-426614174000", True),
        ("AWS_SECRET_ACCESS_KEY", "/Jalr/XUtnFEMI/K7MDENG/bPxRfiCYabcdEFGHI", True),
        ("FIRST_PASS", "greedy-search", False),
        ("MAX_TOKEN", "10000000", False),
        ("PAD_TOKEN", "extra_id_0", False),
        ("CACHE_KEY", RANDOM, False),
        ("OPENAI_API_KEY", "ollama", False),
        ("MAX_OUTPUT_TOKENS", "16000", False),
        ("PAD_TOKEN", "<|endoftext|>", False),
        ("SORT_KEY", "timestamp", False),
        ("OPENAI_API_KEY", "dummy", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/agent/key.json", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("DRAFTS", "3", False),
    ],
)
def test_variables(name, value, is_credential):
    assert is_credential_variable(name, value) == is_credential


def test_file_names():
    private = [".ssh", "home/.aws", ".netrc", "conf/kaggle.json", "id_rsa", ".docker/config.json", "prod.env"]
    assert all(map(is_credential_file, private))
    assert not any(map(is_credential_file, ["id_rsa.pub", "credentials.py", ".docker", "config.json", "environment"]))
