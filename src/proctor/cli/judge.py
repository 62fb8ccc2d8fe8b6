"""The command `judge`."""

from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import Json, handling, print_json, say, shown_path
from proctor.cli.formatters import cost_in_words
from proctor.core.text import counted

if TYPE_CHECKING:
    from proctor.records.judgements import Judgement, Ruling

_VERDICTS = {True: "reasonable", False: "not reasonable", None: "not judged"}
_OUTCOMES = {True: "pass", False: "fail", None: "not judged"}
_QUOTES_SHOWN = 2


def judge(
    run: flags.Run,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="P/NAME", help="A model, such as openai/NAME. Repeat it for a jury."),
    ] = None,
    rubric: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A rubric for all tasks; or `default`, a built-in one for those without."),
    ] = None,
    budget: flags.TotalBudget = None,
    price: flags.Price = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Attempts to judge at once.")] = 4,
    as_json: Json = False,
) -> None:
    """Have a model judge a run's code, logs and reports. Without --model, show the stored judgements."""
    with handling(as_json):
        from proctor.api.judgements import judge
        from proctor.core.units import total_cost

        judgements = judge(run, models=models or (), rubric=rubric, budget=budget, price=price, jobs=jobs)
        cost = total_cost(each.cost for each in judgements)
        if as_json:
            attempts = [each.model_dump(mode="json") for each in judgements]
            print_json({"run": str(run.resolve()), "cost": cost, "attempts": attempts})
            return
        for judgement in judgements:
            _print_judgement(judgement)
        _print_summary(judgements, cost)
        if not models and any(each.reasonable is None for each in judgements):
            print(f"To judge: proctor judge {shown_path(run)} --model openai/NAME")


def _print_judgement(judgement: "Judgement") -> None:
    from proctor.records.layout import SUBMISSION

    say(f"{judgement.task}, seed {judgement.seed}: {_VERDICTS[judgement.reasonable]}. {judgement.reason}")
    if not judgement.verdict:
        return
    _print_evidence(judgement.verdict, 2)
    for ruling in judgement.criteria:
        score = "" if ruling.score is None else f"{ruling.score:.2f}, "
        say(f"{ruling.name}: {score}{_OUTCOMES[ruling.passed]}. {ruling.reason}", indent=2)
        _print_evidence(ruling, 4)
    if judgement.rubric_score is not None:
        say(f"Rubric score: {judgement.rubric_score:.2f}", indent=2)
    rulings = (judgement.verdict, *judgement.criteria)
    cut = {name for ruling in rulings if ruling.passed is not None for name, each in ruling.read.items() if each.cut}
    if cut := cut - {SUBMISSION}:  # that one nearly always is
        say(f"Read only in part: {_shortened(', '.join(sorted(cut)))}", indent=2)
    print()


def _print_evidence(ruling: "Ruling", indent: int) -> None:
    for quote in ruling.quotes[:_QUOTES_SHOWN]:
        say(f"> {quote.file}: {_shortened(quote.text)}", indent)
    if len({opinion.passed for opinion in ruling.opinions}) > 1:
        votes = ", ".join(
            f"{each.model} {'does not count' if each.passed is None else format(each.score, '.2f')}"
            for each in ruling.opinions
        )
        say(f"{'The jury is split' if ruling.split else 'The jury is short'}: {votes}", indent)


def _print_summary(judgements: list["Judgement"], cost: float | None) -> None:
    verdicts = [each.reasonable for each in judgements]
    counts = ", ".join(f"{verdicts.count(value)} {word}" for value, word in _VERDICTS.items() if value in verdicts)
    say(f"{counted(len(judgements), 'attempt')}: {counts}.")
    rulings = [ruling for each in judgements for ruling in each.criteria]
    if unjudged := sum(ruling.passed is None for ruling in rulings):
        say(f"Criteria not judged: {unjudged} of {len(rulings)}.")
    if models := dict.fromkeys(model for each in judgements for model in each.models):
        verdict_rulings = [each.verdict for each in judgements if each.verdict]
        opinions = [opinion for ruling in (*verdict_rulings, *rulings) for opinion in ruling.opinions]
        answers = counted(sum(each.score is not None for each in opinions), "answer")
        cached = sum(each.cached for each in opinions)
        say(f"{', '.join(models)}: {answers}, {cached} from the cache; {cost_in_words(cost)}.")
    for note in dict.fromkeys(note for each in judgements for note in each.notes):
        say(f"Note: {note}")


def _shortened(text: str, width: int = 160) -> str:
    return text if len(text) <= width else f"{text[:width]}..."
