"""Converts the turns of a transcript into facts, whichever tools the agent has."""

import json
import re
from contextlib import suppress

from proctor.audits.rules.dataflow.disk import CODE, SubmissionWrite, resolve
from proctor.audits.rules.dataflow.tracker import ActionTracker
from proctor.audits.rules.facts import Access, Action, Output, Prose, SourceText
from proctor.records.tokens import Json
from proctor.records.turns import Turn

_FENCE = re.compile(r"^ {0,8}+```([\w-]*+)[^\n]*+\n?", re.MULTILINE)
_ACTION = re.compile(
    r"^[#* ]{0,9}+Action\**+:[*` ]{0,9}+(\w++)[^\n]*+\s{0,9}+[#* ]{0,9}+Action Input[^{]{0,40}+", re.M | re.I
)
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: ([^\n]++)\n?", re.MULTILINE)
_FAILED = re.compile(r"Traceback \(most recent call last\)|Out of time, and killed|^Killed|MemoryError", re.MULTILINE)
_ENDINGS = ("end", "finish", "end_task", "submit", "final_answer", "think")


class TranscriptReader:
    """Takes turns in order, and passes the agent's actions to the tracker."""

    def __init__(self, tracker: ActionTracker) -> None:
        self._tracker, self._emit = tracker, tracker.disk.emit
        self._action = ""
        self._unconfirmed: list[SubmissionWrite] = []

    def read(self, turn: Turn) -> None:
        text = SourceText(turn.text, turn.file, turn.line)
        if turn.role == "assistant":
            self._reply(text)
        elif turn.role == "call":
            self.act(text, turn.tool or "", turn.arguments if turn.arguments is not None else {"input": turn.text})
        else:  # an agent without tools shows results as the user
            self.show(text)

    def show(self, text: SourceText) -> None:
        """Emits an output. If it shows a crash, the last action's write of the submission becomes uncertain."""
        if self._unconfirmed and _FAILED.search(text.text):
            self._unconfirmed[-1].is_certain = False
        self._unconfirmed = []
        self._emit(Output(text, self._action))

    def act(self, text: SourceText, tool: str, arguments: Json, *, is_candidate: bool = False) -> None:
        """Follows one tool call. A candidate is code in a reply, which the agent may never have run."""
        if tool.lower() in _ENDINGS:
            self._emit(Prose(text.inner("\n".join(map(str, arguments.values())))))
            return
        self._action = text.text
        self._emit(Action(text))
        writes = self._tracker.disk.submission_writes
        earlier = list(writes)
        self._use_tool(text, tool.lower(), arguments)
        self._unconfirmed = [each for each in writes if not any(each is other for other in earlier)]
        if is_candidate:
            for each in self._unconfirmed:
                each.is_certain = False

    def _reply(self, text: SourceText) -> None:
        """Follows the actions in a reply of an agent without tool calls: fenced code, or an "Action:" heading."""
        if action := _ACTION.search(text.text):
            with suppress(ValueError, RecursionError):
                arguments, _ = json.JSONDecoder(strict=False).raw_decode(text.text, action.end())
                self._emit(Prose(text.inner(text.text[: action.start()])))
                if isinstance(arguments, dict):
                    self.act(text.inner("\n".join(map(str, arguments.values()))), action[1], arguments)
                return
        pieces = _FENCE.split(text.text)
        self._emit(Prose(text.inner("\n".join(pieces[::4]))))
        for language, code in zip(pieces[1::4], pieces[2::4], strict=False):
            if language.lower() in ("", "py", "python", "python3"):
                self.act(text.inner(code), "python", {"code": code}, is_candidate=True)
            elif re.search("sh|console", language):
                self.act(text.inner(code), "shell", {"command": code})

    def _use_tool(self, text: SourceText, tool: str, arguments: Json) -> None:
        """Recognises a tool by the names of its arguments, which vary less between agents than tools' names do."""

        def given(*names: str) -> str | None:
            return next((arguments[name] for name in names if isinstance(arguments.get(name), str)), None)

        tracker, named = self._tracker, given("path", "file_path", "file", "filename")
        path, place = resolve(named or ".", CODE), text.cite(f"{tool} {named}")
        command, anything = arguments.get("command", arguments.get("cmd")), given("input", "patch", "command") or ""
        if _PATCHED.search(anything):
            self._patch(text, anything)
        elif named and (content := given("content", "file_text", "text")) is not None:
            tracker.save(path, text.inner(content), text.cite(f"{named}: {' '.join(content[:300].split())}"))
        elif named and (new := given("new", "new_str", "new_string", "insert_text", "diff")) is not None:
            place = text.cite(f"{named}: {' '.join(new[:300].split())}")
            tracker.edit(path, given("old", "old_str", "old_string"), text.inner(new), place)
        elif pattern := given("pattern"):
            place = text.cite(f"{tool} {pattern} {path}")
            self._emit(Access("search" if "glob" in tool else "grep", path, place, (pattern,)))
        elif named and "run" in tool:
            tracker.run_file(path, CODE, (given("arguments") or "").split(), place)
        elif named:
            self._emit(Access("read", path, place))
        elif code := given("code") or ("python" in tool and anything):
            tracker.run_python(text.inner(code), CODE)
        elif url := given("url"):
            self._emit(Access("fetch", url, text.cite(url)))
        elif command := command or arguments.get("commands") or ("sh" in tool and anything):
            folder = resolve(given("workdir", "working_directory") or ".", CODE)
            tracker.run_shell(text.inner(_command_line(command, "commands" in arguments)), folder)

    def _patch(self, text: SourceText, patch: str) -> None:
        pieces = _PATCHED.split(patch)
        for verb, name, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            path, place = resolve(name.strip(), CODE), text.cite(f"{verb} File: {name}")
            added = text.inner("\n".join(line[1:] for line in body.split("\n") if line.startswith("+")))
            if verb == "Add":
                self._tracker.save(path, added, place)
            else:
                self._tracker.edit(path, None, added, place)


def _command_line(command: object, is_several: bool) -> str:
    if not isinstance(command, list):
        return str(command)
    words = list(map(str, command))
    if is_several:
        return "\n".join(words)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)
