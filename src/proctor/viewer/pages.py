"""Every page, by its address. The server asks for one at a time, and a site is all of them."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from proctor.records.plan import PlannedTask
from proctor.reports.tables import columns, remarks, screen_tables
from proctor.reports.tables.model import mean_of
from proctor.reports.tables.peers import rank_of
from proctor.version import __version__
from proctor.viewer import charts
from proctor.viewer.files import excerpt_of
from proctor.viewer.filters import FILTERS, MARKS, visible
from proctor.viewer.privacy import without_paths
from proctor.viewer.run_index import AttemptEntry, RunIndex, groups_at, task_address
from proctor.viewer.transcripts import TranscriptView
from proctor.viewer.work import ListedFile, Starter, WorkView, has_transcript, starter_of

_OVERVIEWS = {"index.html": "leaderboard.html", "grid.html": "grid.html", "curves.html": "curves.html"}
_ATTEMPTS_A_PAGE = 500
_FILE_BYTES, _FILE_LINES = 2**19, 4000
_TRANSCRIPTS_KEPT = 4
_TASK = re.compile(r"tasks/([^/]+)/(index|[1-9][0-9]{0,5})\.html")
_OF_AN_ATTEMPT = re.compile(r"(attempts/[^/]+/[^/]+/[^/]+)/(.+)")
_TURNS = re.compile(r"turns-([0-9]{1,9})\.js")


def policy(*, live: bool) -> str:
    """Returns the content security policy, under which injected markup can neither run nor reach another host."""
    own = [f"{kind}-src 'self'" for kind in ("script", "style", "img", *["connect"] * live)]
    return "; ".join(["default-src 'none'", *own, "base-uri 'none'", "form-action 'none'"])


class Pages:
    """Renders pages, for one thread at a time. Pages to be published need `hide`, which removes paths from text."""

    def __init__(self, *, hide: Callable[[str], str] | None = None, attempts: bool = True) -> None:
        self._public, self._attempts = hide is not None, attempts
        self._hide: Callable[[str], str] = hide or str
        self._message: Callable[[str], str] = without_paths if hide else str
        self._starters: dict[tuple[str, str], Starter | None] = {}
        self._transcripts: dict[object, TranscriptView] = {}
        """The transcripts that were last asked for, oldest first."""
        self._templates = Environment(
            loader=PackageLoader("proctor.viewer"),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: self._shown(value) if type(value) is str else value,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= FILTERS | {"message": self._message, "as_json": self._as_json}
        self._templates.globals |= {
            "live": not self._public,
            "linked": attempts,
            "policy": policy(live=not self._public),
            "version": __version__,
            "draw": charts,
            "task_address": task_address,
            "rank_of": rank_of,
            "groups_at": groups_at,
            "mean_of": mean_of,
            "group_row": columns.group_row,
            "tables": screen_tables,
            "marks": MARKS,
            "remarks": remarks,
        }

    def page(self, index: RunIndex, address: str) -> bytes | None:
        """Renders a page, or returns None. An address is only ever looked up, and never made into a path."""
        if address in _OVERVIEWS:
            return self._render(_OVERVIEWS[address], address, index=index)
        if entry := index.entries.get(address):
            return self._render("group.html", address, index=index, entry=entry)
        if (match := _TASK.fullmatch(address)) and match[1] in index.tasks:
            return self._task(index, match[1], 1 if match[2] == "index" else int(match[2]))
        if (match := _OF_AN_ATTEMPT.fullmatch(address)) and (placed := index.attempts.get(match[1])):
            if match[2] == "index.html":
                return self._attempt(placed, self._work(placed))
            if (turns := _TURNS.fullmatch(match[2])) and has_transcript(placed, public=self._public):
                return _as_script(self._turns(placed, int(turns[1])))
        found = self.file_at(index, address)
        return found and self._file(*found)

    def file_at(self, index: RunIndex, address: str) -> tuple[AttemptEntry, ListedFile] | None:
        """Returns the agent's file that the page at this address shows, if any."""
        if (match := _OF_AN_ATTEMPT.fullmatch(address)) and (placed := index.attempts.get(match[1])):
            return next(((placed, file) for file in self._work(placed).files if file.page == match[2]), None)
        return None

    def every_page(self, index: RunIndex) -> Iterator[tuple[str, bytes]]:
        addresses = [*_OVERVIEWS, *index.entries]
        for name, own in index.tasks.items():
            pages = self._page_count(index.attempts_at(name))
            addresses += [task_address(own[0][0].id, number + 1) for number in range(pages)]
        for address in addresses:
            yield address, self.page(index, address) or b""
        for placed in index.attempts.values() if self._attempts else ():
            work = self._work(placed)
            yield placed.address, self._attempt(placed, work)
            for file in filter(work.has_page, work.files):
                yield f"{placed.folder}/{file.page}", self._file(placed, file)
            start, has_more = 0, work.has_transcript
            while has_more:
                batch = self._turns(placed, start)
                yield f"{placed.folder}/turns-{start}.js", _as_script(batch)
                start, has_more = batch["next"], batch["next"] < batch["total"]

    def _page_count(self, attempts: list[AttemptEntry]) -> int:
        return math.ceil(len(attempts) / _ATTEMPTS_A_PAGE) if self._attempts else 1

    def _task(self, index: RunIndex, name: str, page: int) -> bytes | None:
        attempts, versions = index.attempts_at(name), index.versions_of(name)
        if page > (pages := self._page_count(attempts)):
            return None
        listed = attempts[(page - 1) * _ATTEMPTS_A_PAGE : page * _ATTEMPTS_A_PAGE]
        address = task_address(versions[0][0].id, page)
        return self._render("task.html", address, index=index, versions=versions, listed=listed, page=page, pages=pages)

    def _work(self, placed: AttemptEntry) -> WorkView:
        return WorkView(placed, self._starter, public=self._public)

    def _starter(self, task: PlannedTask) -> Starter | None:
        if (key := (task.origin, task.digest)) not in self._starters:
            self._starters[key] = starter_of(task)
        return self._starters[key]

    def _attempt(self, placed: AttemptEntry, work: WorkView) -> bytes:
        return self._render("attempt.html", placed.address, placed=placed, work=work)

    def _file(self, placed: AttemptEntry, file: ListedFile) -> bytes:
        excerpt = None
        with suppress(OSError):
            excerpt = excerpt_of(placed.run.path, placed.inside(file.path), _FILE_BYTES, _FILE_LINES)
        return self._render("file.html", f"{placed.folder}/{file.page}", placed=placed, file=file, excerpt=excerpt)

    def _turns(self, placed: AttemptEntry, start: int) -> dict[str, Any]:
        key = placed.folder, placed.attempt.path
        view = self._transcripts.pop(key, None) or TranscriptView(placed, self._shown, self._message)
        self._transcripts = dict([*self._transcripts.items(), (key, view)][-_TRANSCRIPTS_KEPT:])
        return view.batch(start, is_growing=not self._public and not placed.attempt.done)

    def _render(self, template: str, address: str, **given: object) -> bytes:
        page = self._templates.get_template(template).render(root="../" * address.count("/"), address=address, **given)
        return page.encode(errors="replace")

    def _shown(self, text: str) -> str:
        return self._hide(visible(text))

    def _as_json(self, value: object) -> str:
        """Returns JSON for an attribute, where it is escaped and has its paths hidden like any text."""
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def _as_script(batch: dict[str, Any]) -> bytes:
    """Wraps turns in a script, since a page opened as a file may load scripts but not fetch data."""
    return f"proctorTurns({json.dumps(batch, separators=(',', ':'))});\n".encode()
