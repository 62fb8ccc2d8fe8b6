"""What a reader of scores on some tasks should know."""

from collections.abc import Iterable

from proctor.contrib.benchmarks.common.data import is_prepared
from proctor.core.text import first_few
from proctor.tasks.task import Task


def caveats(tasks: Iterable[Task]) -> list[str]:
    without_medals: dict[str, list[str]] = {}
    modified, without_data, of_tasks = [], [], []
    for task in tasks:
        of_tasks += task.caveats
        if upstream := task.config.upstream:
            if upstream.no_medals:
                without_medals.setdefault(upstream.no_medals, []).append(task.id)
            if upstream.reads_logs and not is_prepared(upstream):
                without_data.append(f"'{task.id}' has no data in {upstream.folder}, so the agent must fetch its own.")
            if upstream.modified:
                modified.append(upstream.benchmark)
    return [
        *without_data,
        *(f"No medals on {first_few(ids)}. {why}" for why, ids in without_medals.items()),
        *(f"The checkout of {each} was modified, so scores may not be comparable." for each in dict.fromkeys(modified)),
        *dict.fromkeys(of_tasks),
    ]
