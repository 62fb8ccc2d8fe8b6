"""When an upstream task's answers became public, at the latest."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path

from proctor.core.schemas import read_prose

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*\.? (\d{{1,2}})(?:st|nd|rd|th)?,? (20\d\d)\b")
_CITED_YEAR = re.compile(r"\((20\d\d)\)\.|, (20\d\d)\. kaggle")

_YEARS = {
    "ashrae-energy-prediction": 2019,
    "optiver-realized-volatility-prediction": 2021,
    "ptb-xl-classification-challenge": 2020,
    "sberbank-russian-housing-market": 2017,
    "spaceship-titanic": 2022,
}
"""Years for the descriptions that state none, from Kaggle's citations and PTB-XL's paper (Wagner et al.)."""


def competition_date(name: str, description: Path) -> date | None:
    """Returns a competition's final deadline, or else the end of the year in its citation.

    The answers are cut from the training data, which entrants had by then.
    """
    text = read_prose(description) if description.is_file() else ""
    lines = text.lower().splitlines()
    for line in lines:
        if "final submission" in line and (day := _DAY.search(line)):
            with suppress(ValueError):
                return date(int(day[3]), _MONTHS.index(day[1]) + 1, int(day[2]))
    cited = (_CITED_YEAR.search(line) for line in lines if f"kaggle.com/competitions/{name.lower()}" in line)
    year = next((int(found[1] or found[2]) for found in cited if found), _YEARS.get(name))
    return date(year, 12, 31) if year else None
