"""The error raised for a table that cannot be read or used."""


class TableError(Exception):
    """A table cannot be used. Each problem is a sentence that names a cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems
