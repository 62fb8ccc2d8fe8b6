"""A grade's sub-tasks and skills, for the terminal."""

from proctor.cli.tables import print_rows
from proctor.core.grouping import grouped
from proctor.core.text import SHOWN, printable
from proctor.records.grade import Grade
from proctor.reports.tables import remarks, screen_tables


def print_details(grade: Grade) -> None:
    if any(each.status != "missing" or each.claimed is not None for each in grade.subtasks):
        print()
        print_rows(screen_tables.subtasks(grade))
        print(remarks.subtasks_note(grade))
        for problem, names in grouped((each.problem, each.id) for each in grade.subtasks if each.problem).items():
            print(printable(f"{'All' if len(names) == len(grade.subtasks) else ', '.join(names)}: {problem}"))
    if rows := screen_tables.checks(grade):
        print()
        print_rows(rows)
    for check in (check for skill in grade.skills for check in skill.checks):
        for failure in check.failures[:SHOWN]:
            print(printable(f"{check.title or check.kind}: {failure}"))
