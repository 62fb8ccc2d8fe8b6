"""A grade's sub-tasks and skills, for the terminal."""

from proctor.cli.formatters import ARROWS, YES_NO, figure, share, with_spread
from proctor.cli.tables import print_table
from proctor.core.text import SHOWN, printable
from proctor.records.grade import Grade, SubtaskGrade


def print_details(grade: Grade) -> None:
    if grade.subtasks and any(each.status != "missing" or each.claimed is not None for each in grade.subtasks):
        _print_subtasks(grade.subtasks, ">Verified" if grade.trust == "verified" else ">Reported")
    if grade.skills:
        _print_skills(grade)


def _print_subtasks(subtasks: list[SubtaskGrade], scores: str) -> None:
    has_claims = any(each.claimed is not None for each in subtasks)
    print()
    print_table(
        ["Sub-task", "Metric", *[">Claimed"] * has_claims, scores, ">Baseline", ">Withheld", ">Norm.", "Improved"],
        (
            [
                each.id + " *" * each.primary,
                f"{each.metric} {ARROWS[each.direction]}",
                *[figure(each.claimed, 4)] * has_claims,
                each.status if each.score is None else with_spread(each.score, each.sd),
                figure(each.baseline, 4),
                figure(each.reference, 4),
                share(each.normalised),
                YES_NO[each.improved],
            ]
            for each in subtasks
        ),
    )
    print("* is primary." + " Claims are the agent's own, from the development data." * has_claims)
    failures: dict[str, list[str]] = {}
    for each in subtasks:
        if each.problem:
            failures.setdefault(each.problem, []).append(each.id)
    for problem, names in failures.items():
        print(printable(f"{'All' if len(names) == len(subtasks) else ', '.join(names)}: {problem}"))


def _print_skills(grade: Grade) -> None:
    rows, remarks = [], []
    for skill in grade.skills:
        for number, check in enumerate(skill.checks):
            passed = "" if check.total is None else f"{check.passed} of {check.total}"
            detail = passed if check.gain is None else f"{check.gain:+.1%} over the baseline"
            heading = ["", ""] if number else [skill.skill, share(skill.score)]
            rows.append([*heading, check.title or check.kind, share(check.score), detail])
            remarks += [f"{check.title or check.kind}: {failure}" for failure in check.failures[:SHOWN]]
    print()
    print_table(["Skill", ">Score", "Check", ">Score", ""], rows)
    if remarks:
        print(printable("\n".join(remarks)))
