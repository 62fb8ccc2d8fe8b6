"""The bytes of a task.toml feed its digest, so the same task is always written the same way."""

import tomllib
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from proctor.tasks.toml import toml_text

TEXTS = st.text('a,[]"\\\n\t\r\x7fé ', max_size=8)


def test_the_layout_is_that_of_stored_tasks():
    keys = {
        "id": "prix-é",
        "date": date(2024, 1, 31),
        "title": None,
        "skills": ["missing-data", "a\tb"],
        "score": {"share": 1e-05, "exact": True, "labels": [], "answers": None},
    }
    assert toml_text(keys) == (
        'id = "prix-é"\ndate = 2024-01-31\nskills = ["missing-data", "a\\tb"]\n'
        "\n[score]\nshare = 1e-05\nexact = true\nlabels = []\n"
    )


@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS | st.lists(TEXTS) | st.dictionaries(TEXTS, st.lists(TEXTS)))))
def test_any_value_comes_back(keys):
    assert tomllib.loads(toml_text(keys)) == keys
