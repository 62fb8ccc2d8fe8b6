"""Getting each juror's opinion on a criterion, and combining the opinions into a ruling."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from proctor.audits.judge.artifacts import Material
from proctor.audits.judge.prompts import REMINDER
from proctor.core.text import quoted, well_formed
from proctor.core.units import total_cost
from proctor.gateway.llm.client import Client
from proctor.gateway.llm.conversation import Message
from proctor.gateway.llm.prompts import ask_until_readable, only_object
from proctor.records.access import ChosenModel
from proctor.records.judgements import Opinion, Quote, Ruling
from proctor.records.tokens import Tokens
from proctor.tasks.rubric import Criterion

_MAX_QUOTES = 10
_MAX_TEXT = 2000
_LEFT_OUT_RECORDED = 100


@dataclass(frozen=True)
class JudgeAnswer:
    score: float
    reason: str
    quotes: list[tuple[str, str]]
    """Each file's name, and the words said to be in it."""


def read_answer(text: str) -> JudgeAnswer | None:
    if (found := only_object(text)) is None:
        return None
    score, reason, evidence = found.get("score"), found.get("reason"), found.get("evidence") or []
    if isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 1:
        return None
    if not isinstance(reason, str) or not reason.strip() or not isinstance(evidence, list):
        return None
    quotes = []
    for item in evidence[:_MAX_QUOTES]:
        if not (isinstance(item, dict) and isinstance(item.get("file"), str) and isinstance(item.get("quote"), str)):
            return None
        quotes.append((_kept(item["file"]), _kept(item["quote"])))
    return JudgeAnswer(float(score), _kept(reason), quotes)


def _kept(text: str) -> str:
    return well_formed(text.strip()[:_MAX_TEXT])


def ask_judge(
    client: Client, model: ChosenModel, messages: list[Message], material: Material, threshold: float
) -> Opinion:
    """Asks one juror, and once more if the answer is unreadable. A pass needs a quote that is in the files."""
    replies = ask_until_readable(client, model, messages, REMINDER, lambda text: read_answer(text) is not None)
    reply = replies[-1]
    answer = read_answer(reply.text)
    facts: dict[str, Any] = {
        "model": str(model),
        "cached": reply.cached,
        "tokens": sum((each.tokens for each in replies), Tokens()),
        "cost": total_cost(each.cost for each in replies),
    }
    if not answer:
        problem = reply.problem or f"The answer was unreadable twice; the last was {quoted(reply.text, 120)}."
        return Opinion(**facts, problem=problem)
    quotes = []
    for named, text in answer.quotes:
        file = named.removeprefix("/home/")  # as the agent's own code and logs name it
        verified = file in material.excerpts and material.excerpts[file].holds(text)
        quotes.append(Quote(file=file, text=text, verified=verified))
    facts |= {"score": answer.score, "reason": answer.reason, "quotes": quotes}
    if answer.score >= threshold and not any(quote.verified for quote in quotes):
        problem = f"Its score of {answer.score:g} does not count: no quote is in the file it names."
        return Opinion(**facts, problem=problem)
    return Opinion(**facts, passed=answer.score >= threshold)


def combine_opinions(criterion: Criterion, material: Material, opinions: Sequence[Opinion]) -> Ruling:
    """Combines opinions. A pass takes more than half of all jurors; if invalid votes could tip it, it is unjudged."""
    votes = [opinion.passed for opinion in opinions]
    ruling = Ruling(
        **criterion.model_dump(include={"name", "skill", "threshold", "weight"}),
        score=0.0,
        passed=False,
        reason=f"The agent left nothing to read in {', '.join(criterion.reads)}.",
        split=True in votes and False in votes,
        opinions=list(opinions),
        read={name: excerpt.reading for name, excerpt in material.excerpts.items()},
        left_out=dict(itertools.islice(material.left_out.items(), _LEFT_OUT_RECORDED)),
    )
    if not opinions:
        return ruling
    passed = votes.count(True) > len(votes) / 2
    if not passed and votes.count(False) < len(votes) / 2:
        problem = next(f"{opinion.model}: {opinion.problem}" for opinion in opinions if opinion.problem)
        return ruling.model_copy(update={"score": None, "passed": None, "reason": problem})
    scored = [(each.score, each) for each in opinions if each.passed is not None and each.score is not None]
    middle = median(score for score, _ in scored)
    _, representative = min(
        (pair for pair in scored if pair[1].passed == passed), key=lambda pair: abs(pair[0] - middle)
    )
    quotes = [quote for quote in representative.quotes if quote.verified]
    return ruling.model_copy(
        update={"score": middle, "passed": passed, "reason": representative.reason, "quotes": quotes}
    )
