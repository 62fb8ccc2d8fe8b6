"""Names, ids and wording, so that no two draws read alike."""

import re
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np

from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

_ONSETS = np.array("b br c d dr f g gr h k l m n p r s st t tr v w z".split())  # noqa: SIM905
_VOWELS = np.array("a e i o u a e o ai ou".split())  # noqa: SIM905
_PLACE_ENDINGS = np.array("by dale field ford gate ham holm mouth stad ton vik wick".split())  # noqa: SIM905
_CHOICES = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)


def words(random: Random, count: int, syllables: int = 2) -> Array:
    """Returns different made-up words in lower case. They get more syllables if `count` needs them."""
    found: dict[str, None] = {}
    while len(found) < count:
        made = np.full(2 * count + 8, "")
        for _ in range(syllables):
            made = made + random.choice(_ONSETS, len(made)) + random.choice(_VOWELS, len(made))
        found |= dict.fromkeys(made.tolist())
        syllables += 1
    return np.array(list(found)[:count])


def places(random: Random, count: int) -> Array:
    """Returns different made-up names of places."""
    return np.strings.add(np.char.capitalize(words(random, count)), random.choice(_PLACE_ENDINGS, count))


def company(random: Random, *kinds: str) -> str:
    """Returns a made-up name of an organisation, which ends in one of `kinds`, such as "Bank"."""
    return f"{str(words(random, 1)[0]).capitalize()}{random.pick('lnrsx')} {random.pick(kinds or ('Group', 'Ltd'))}"


def ids(random: Random, count: int, prefix: str = "") -> Array:
    """Returns different ids of one length, such as `C40817`, whose order tells nothing."""
    least = 10 ** len(str(3 * count))
    step = 9 * least // count
    numbers = least + random.permutation(count) * step + random.integers(step, size=count)
    return np.array([f"{prefix}{number}" for number in numbers.tolist()])


def vary(random: Random, text: str) -> str:
    """Replaces each `[[one|another]]` in a text by one of its alternatives."""
    return _CHOICES.sub(lambda match: random.pick(match[1].split("|")), text)


def describe(
    random: Random, *, title: str, story: str, files: Mapping[str, str], collection: Iterable[str], score: str
) -> str:
    """Returns a description in the form that all families share. Every text may hold alternatives for `vary`.

    Args:
        random: The draw's randomness.
        title: The heading.
        story: Whose problem it is, and what to hand in.
        files: What each file holds, by its name.
        collection: Facts on how the data was collected, which are listed in random order. Empty ones are left out.
        score: How a submission is scored.
    """
    facts = [fact for fact in collection if fact]
    parts = [f"# {title}", _paragraphs(story), "## Files"]
    parts.append("\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in files.items()))
    if facts:
        parts.append("## How the data was collected")
        parts.append("\n".join(f"- {' '.join(fact.split())}" for fact in random.sample(facts, len(facts))))
    return vary(random, "\n\n".join([*parts, "## Score", _paragraphs(score)]))


def _paragraphs(text: str) -> str:
    return re.sub(r"(?<=\S)\n(?=[^\s|-])", " ", textwrap.dedent(text).strip())  # lists and tables keep their lines
