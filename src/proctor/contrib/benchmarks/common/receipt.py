"""How Proctor made a `prepared` folder. Data that their own tools prepared has no receipt."""

from pydantic import Field

from proctor.core.schemas import Record
from proctor.tasks.task import Task

RECEIPT = "proctor.json"
"""Beside `public` and `private`."""


class Receipt(Record):
    schema_version: int = Field(default=1, alias="schema")
    commit: str | None
    code_digest: str
    environment: str
    verified: bool
    """Whether the archive and the prepared files matched their checksums."""


def is_unverified(task: Task) -> bool:
    receipt = task.config.upstream and task.config.upstream.public.with_name(RECEIPT)
    return bool(receipt and receipt.is_file() and not Receipt.read(receipt).verified)
