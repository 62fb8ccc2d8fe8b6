import pytest

from proctor import ProctorError
from proctor.tasks.rubric import read_rubric

SMALLEST = 'schema = 1\n[[criteria]]\nname = "a"\ndescription = "Is it good?"\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rubric.toml").write_bytes(text.encode(encoding))
    return read_rubric(tmp_path / "rubric.toml")


def test_defaults(tmp_path):
    (criterion,) = read(tmp_path, SMALLEST).criteria
    assert (criterion.threshold, criterion.weight, criterion.skill) == (0.6, 1, None)
    assert criterion.reads == ["code", "logs", "report"]


def test_the_digest_follows_the_meaning_and_not_the_layout(tmp_path):
    digest = read(tmp_path, SMALLEST).digest
    assert read(tmp_path, f"# Ours\n{SMALLEST}weight = 1\n".replace("\n", "\r\n"), "utf-16").digest == digest
    assert read(tmp_path, f"{SMALLEST}weight = 2\n").digest != digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SMALLEST}treshold = 0.5", "criteria.0.treshold: unknown key"),
        (f"{SMALLEST}threshold = 60", "less than or equal to 1"),
        (f"{SMALLEST}threshold = 0", "greater than 0"),
        (f"{SMALLEST}weight = nan", "criteria.0.weight"),
        (f'{SMALLEST}reads = "log"', "Did you mean 'logs'"),
        (f'{SMALLEST}reads = ["result.json"]', "nor a glob inside"),
        (f'{SMALLEST}reads = ["code/../result.json"]', "nor a glob inside"),
        (f"{SMALLEST}reads = []", "at least 1"),
        (SMALLEST + SMALLEST.removeprefix("schema = 1"), "two are named 'a'"),
        (SMALLEST.replace("Is it good?", " "), "criteria.0.description"),
        (SMALLEST.replace("schema = 1", "schema = 2"), "Upgrade Proctor"),
        ("schema = 1", "criteria: missing"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(ProctorError, match=message):
        read(tmp_path, text)
