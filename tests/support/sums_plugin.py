"""Another package's benchmark: endless sums, each answered by a text file that holds one number."""

from proctor.core.cache import cached
from proctor.core.home import proctor_home
from proctor.grading.ranking import scored, unscored
from proctor.records.grade import Validation
from proctor.tasks.kinds import TaskKind
from proctor.tasks.sources import TaskSource

TASK = """
schema = 1
id = "sums/{name}"
version = 1
title = "A sum"
submission = {{ kind = "number" }}
score = {{ metric = "distance", direction = "lower" }}
"""
NO_NUMBER = "The file must hold one whole number."


def read_number(path):
    with path.open("rb") as file:
        text = file.read(20).strip()
    return int(text) if text.isdigit() else None


class NumberKind(TaskKind):
    def file_name(self, task):
        return "answer.txt"

    def validate(self, request):
        if read_number(request.path) is None:
            return Validation(status="invalid", problems=[NO_NUMBER])
        return Validation(status="valid")

    def grade(self, request):
        number = read_number(request.path)
        if number is None:
            return unscored(request.task, "invalid", NO_NUMBER)
        return scored(request.task, float(abs(number - read_number(request.data.private / "sum.txt"))))


class Sums(TaskSource):
    def names(self):
        return ["upto/3"]

    def suites(self):
        return {"small": ["upto/3", "upto/4"]}

    def load(self, name):
        family, _, last = name.partition("/")
        if family != "upto" or not last.isdigit():
            return None

        def write(folder):
            for side in ("public", "private"):
                (folder / side).mkdir()
            (folder / "task.toml").write_text(TASK.format(name=name))
            (folder / "description.md").write_text(f"Add the numbers from 1 to {last}.")
            (folder / "private/sum.txt").write_text(str(sum(range(int(last) + 1))))

        return cached(proctor_home() / "sources" / "sums-1" / last, write)


NUMBER, SUMS = NumberKind(), Sums()
