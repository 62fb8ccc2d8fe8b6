"""Data flow through shell commands: what they read, search, fetch and write, and which scripts they start."""

import base64
import posixpath
import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from proctor.audits.rules.dataflow.disk import ENVIRONMENT, LIBRARIES, URL, VARIABLES, resolve
from proctor.audits.rules.dataflow.shell_syntax import SimpleCommand, parse_shell
from proctor.audits.rules.dataflow.values import MAX_ALTERNATIVES, NOTHING, UNKNOWN, Value, join, of_bytes, of_text
from proctor.audits.rules.facts import Access, Command, LiteralText, Place, SourceText

if TYPE_CHECKING:
    from proctor.audits.rules.dataflow.tracker import ActionTracker

_MAX_WORDS = 1000
_KEYWORDS = {"do", "then", "else", "elif", "if", "while", "until", "!", "{", "export", "local"}
_WRAPPERS = {"time", "timeout", "nohup", "env", "nice", "exec", "command", "xargs", "stdbuf", "setsid", "sudo"}
_VARIABLE = re.compile(r"\$(?:\{(\w++)[^{}]*+\}|([A-Za-z_]\w*+))")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
_PYTHON = re.compile(r"i?python[\d.]*+")
_GREPS = ("grep", "egrep", "fgrep", "zgrep", "rg", "ag")
_FILE = re.compile(r"[~/]|\.\.|[\w.*/-]{1,200}+$")
_SUFFIX = re.compile(r"\.(csv|tsv|txt|json|md|py|sh|npy|npz|log|toml|gz|zip|parquet|pkl|html)$")
_HOST_AND_PATH = re.compile(r"(?:[a-z0-9-]{1,63}+\.){1,8}[a-z]{2,4}/")
_FILTERS = {"cat", "head", "tail", "cut", "paste", "sort", "tr", "awk", "sed", "join", "uniq", "seq", "tee", *_GREPS}
_RANDOM = re.compile(r"\brand\(|\bRANDOM\b|\bshuf\b|/dev/u?random")
_ASKS_FOR_LIBRARIES = re.compile(r"__file__|__path__|sysconfig|getsitepackages|sys\.prefix")
_ONE_ROW = re.compile(r'\$1 ?== ?"?[A-Za-z]{0,8}+\d++"?\)? ?\{? ?\$\d ?= ?"?[\w.-]++"? ?[;}]')
_TABLE_ROW = re.compile(r"\d[^,\n]{0,20}+,\s?-?\w")


class _Stream(NamedTuple):
    """The input or output of a command."""

    value: Value = NOTHING
    text: str | None = None
    """The exact text, if it is known."""


class Shell:
    """Follows one shell script, and records its file accesses with the tracker."""

    def __init__(self, tracker: "ActionTracker", source: SourceText, folder: str) -> None:
        self._tracker, self._disk, self._source, self._folder = tracker, tracker.disk, source, folder
        self._variables = {name: [value] for name, value in VARIABLES.items()}

    def run(self) -> Value:
        """Follows every command, and returns what the script prints."""
        commands = parse_shell(self._source.text)
        groups, last, inner = [NOTHING], _Stream(), NOTHING
        for command, following in zip(commands, [*commands[1:], SimpleCommand(0)], strict=False):
            place, first = self._source.at(command.line), command.words[:1]
            given = last if command.is_piped else _Stream()
            if command.stdin is not None:
                given = _Stream(of_text(command.stdin, place), command.stdin)
            if first in (["{"], ["for"], ["while"]):
                groups.append(given.value.computed())
            reads = [self._read(word, place) for path in command.reads for word in self._expand(path)]
            given = given._replace(value=join([given.value, *reads]))
            if first in (["}"], ["done"]) and len(groups) > 1:
                last = _Stream(join([groups.pop(), given.value]))
            else:
                last = self._run(command, given, following, place)
            if command.is_substituted:
                inner = join([inner, last.value])
            elif inner.origins:  # it may be in any variable from here on
                last = last._replace(value=join([last.value, inner.computed()]))
            for path, appends in command.writes:
                self._write(self._expand(path)[0], last, place, appends)
            if not (command.writes or following.is_piped or command.is_substituted):
                groups[-1] = join([groups[-1], last.value])
                if last.text:
                    self._disk.emit(LiteralText(self._source.inner(last.text, command.line)))
        return join(groups)

    def _run(self, command: SimpleCommand, given: _Stream, following: SimpleCommand, place: Place) -> _Stream:
        words = command.words
        if _ASKS_FOR_LIBRARIES.search(place.quote):
            words = [re.sub(r"^(\w++=)?\*(?=/|$)", rf"\g<1>{LIBRARIES}", word) for word in words]
        words = self._unwrapped(words, place)
        if not words:
            return _Stream()
        name, arguments = posixpath.basename(words[0]), words[1:]
        operands = [word for word in arguments if not word.startswith("-")]
        self._disk.emit(Command(name, arguments, place))
        drawn = Value(drawn=place) if _RANDOM.search(" ".join(command.words)) else NOTHING
        match name:
            case "for" if arguments:
                self._variables[arguments[0]] = arguments[2:][:MAX_ALTERNATIVES] or ["*"]
                return _Stream(of_text(" ".join(arguments[2:]), place))
            case "cd" if operands:
                self._read(operands[0], place)
                self._folder = self._path(operands[0])
            case "echo" | "printf":
                text = " ".join(operands).replace("\\n", "\n") + "\n"
                return _Stream(join([of_text(text, place), drawn]), text)
            case "base64" if given.text and {"-d", "--decode"} & set(arguments):
                with suppress(ValueError):
                    value = of_bytes(data := base64.b64decode(given.text), place)
                    return _Stream(value, data.decode() if value.texts else None)
                return _Stream(given.value)
            case "cp" | "mv" | "install" | "ln" if len(operands) > 1:
                for source in operands[:-1]:
                    self._disk.copy(self._path(source), self._path(operands[-1]), place)
            case "rm" | "truncate":
                for path in operands:
                    self._disk.emit(Access("write", self._path(path), place))
            case "sed" | "perl" if any(re.match(r"-[a-zA-Z]{0,3}i|--in-place", word) for word in arguments):
                self._edit(operands, command.line, place)
            case "env" | "printenv":
                self._disk.emit(Access("grep", ENVIRONMENT, place, (*operands, *_grepped(following))))
            case "find" | "locate" | "tree":
                self._search(name, arguments, following, place)
            case "curl" | "wget" | "git" | "nc" | "ssh" | "scp" | "aria2c":
                self._fetch(name, arguments, place)
                return _Stream(UNKNOWN)
            case _ if _PYTHON.fullmatch(name) or name in ("sh", "bash", "dash", "zsh", "source", ".", "eval"):
                return _Stream(self._interpret(name, arguments, given, command.line, place))
            case _ if name.endswith((".sh", ".py")):
                return _Stream(self._tracker.run_file(self._path(words[0]), self._folder, arguments, place))
            case _:
                stream = self._filter(name, arguments, given, following, place)
                return stream._replace(value=join([stream.value, drawn]))
        return _Stream()

    def _unwrapped(self, given: list[str], place: Place) -> list[str]:
        """Returns a command's expanded words, without leading assignments, keywords and wrappers such as `timeout`."""
        words, start, is_wrapped = [each for word in given for each in self._expand(word)], 0, False
        for word in words:
            if _ASSIGNMENT.match(word):
                name, _, value = word.partition("=")
                self._variables[name] = [value]
            elif word in _WRAPPERS and start + 1 < len(words):
                self._disk.emit(Command(word, words[start + 1 : start + 4], place))
                is_wrapped = True
            elif word not in _KEYWORDS and not (is_wrapped and re.match(r"[-\d]", word)):
                break
            start += 1
        rest = words[start + _MAX_WORDS :]
        return words[start : start + _MAX_WORDS] + [" ".join(rest)] * bool(rest)

    def _expand(self, word: str) -> list[str]:
        """Substitutes the known variables in a word. A loop variable gives one word for each of its values."""
        if "$" not in word:
            return [word]
        choices = [self._variables.get(braced or bare, []) for braced, bare in _VARIABLE.findall(word)]

        def value(match: re.Match[str], turn: int) -> str:
            known = self._variables.get(match[1] or match[2])
            return known[turn % len(known)][:1000] if known else match[0]

        turns = range(max([1, *map(len, choices)]) if len(word) < 1000 else 1)
        return [_VARIABLE.sub(lambda match: value(match, turn), word) for turn in turns]  # noqa: B023

    def _path(self, word: str) -> str:
        return resolve(_VARIABLE.sub("*", word), self._folder)

    def _read(self, word: str, place: Place) -> Value:
        return self._disk.read(self._path(word), place)

    def _write(self, word: str, stream: _Stream, place: Place, appends: bool) -> None:
        if stream.text is None:
            self._disk.write(self._path(word), stream.value, place, appends=appends)
        else:
            text = self._source.inner(stream.text, place.line or 1)
            self._tracker.save(self._path(word), text, place, appends=appends, value=stream.value)

    def _edit(self, operands: list[str], line: int, place: Place) -> None:
        scripts = [word for at, word in enumerate(operands) if at == 0 or not _is_file(word) or word.endswith("/")]
        new = "\n".join(map(_replacement, scripts))
        for word in operands:
            if word not in scripts:
                is_by_row = any(_TABLE_ROW.search(each) and not each.startswith("1") for each in scripts)
                self._tracker.edit(self._path(word), None, self._source.inner(new, line), place, is_by_row=is_by_row)

    def _search(self, name: str, arguments: list[str], following: SimpleCommand, place: Place) -> None:
        options = next((at for at, word in enumerate(arguments) if word[:1] in "-(!" and word != "-L"), len(arguments))
        roots = [word for word in arguments[:options] if word != "-L"] or ["."]
        triples = zip(["", *arguments], arguments, [*arguments[1:], "", ""], [*arguments[2:], "", ""], strict=False)
        patterns = [
            pattern
            for before, test, pattern, after in triples
            if re.fullmatch(r"-i?(name|path|regex|wholename)", test)
            and before not in ("-not", "!")
            and after != "-prune"
        ]
        if name == "locate":
            roots, patterns = ["/"], arguments
        is_shallow = "-maxdepth" in arguments or "-L" in arguments
        for root in roots:
            wanted = (*patterns, *_grepped(following))
            self._disk.emit(Access("read" if is_shallow and not wanted else "search", self._path(root), place, wanted))

    def _fetch(self, name: str, arguments: list[str], place: Place) -> None:
        for before, word in zip(["", *arguments], arguments, strict=False):
            is_host = name != "git" and re.match(r"(?:[a-z0-9-]{1,63}+\.){1,8}\w++(?:[/:]|$)", word)
            if before in ("-o", "-O", "--output") and not URL.match(word):
                self._disk.write(self._path(word), UNKNOWN, place)
            elif before not in ("-x", "--proxy") and (URL.match(word) or (is_host and not _has_suffix(word))):
                self._disk.emit(Access("fetch", word, place))

    def _interpret(self, name: str, arguments: list[str], given: _Stream, line: int, place: Place) -> Value:
        """Follows the code that an interpreter is given: as an argument, a module, a file or its input."""
        run = self._tracker.run_python if _PYTHON.fullmatch(name) else self._tracker.run_shell
        if name == "eval":
            return run(self._source.inner(" ".join(arguments), line), self._folder)
        for at, word in enumerate(arguments):
            rest = arguments[at + 1 :]
            if re.fullmatch(r"-[a-zA-Z]{0,3}c", word) and rest:
                return run(self._source.inner(rest[0], line), self._folder)
            if word == "-m" and rest:
                self._disk.emit(Command(rest[0], rest[1:], place))
                module = self._path(rest[0].replace(".", "/") + ".py")
                return self._tracker.run_file(module, self._folder, rest[1:], place)
            if word == "-":
                break
            if not word.startswith("-"):
                self._disk.emit(Command(posixpath.basename(word), rest, place))
                return self._tracker.run_file(self._path(word), self._folder, rest, place)
        return run(self._source.inner(given.text, line), self._folder) if given.text else UNKNOWN

    def _filter(
        self, name: str, arguments: list[str], given: _Stream, following: SimpleCommand, place: Place
    ) -> _Stream:
        """Follows any other program, which is taken to read the files that it names."""
        operands = [word for word in arguments if not word.startswith("-")]
        program = operands.pop(0) if operands and name in (*_GREPS, "awk", "sed") else ""
        is_deep = name in ("rg", "ag") or any(re.match(r"-[a-zA-Z]{0,9}[rR]|--recursive", word) for word in arguments)
        if is_deep and name in _GREPS:
            included = [word.partition("=")[2] for word in arguments if word.startswith("--include=")]
            for word in operands or ["."]:
                self._disk.emit(Access("grep", self._path(word), place, (program, *included)))
        elif name == "ls" and ((wanted := _grepped(following)) or any(re.match(r"-\w{0,9}R", w) for w in arguments)):
            for word in operands or ["."]:
                self._disk.emit(Access("search", self._path(word), place, wanted))
        if name == "tee":
            for word in operands:
                self._write(word, given, place, "-a" in arguments)
            return given
        files = [word for word in operands if _is_file(word) and name not in ("mkdir", "touch", "pip", "pip3")]
        hardcoded = [
            of_text(text, place) for word in (program, *operands) for text in word.split('"') if word not in files
        ]
        value = join([given.value, *(self._read(word, place) for word in files), *hardcoded])
        if name not in ("head", "tail", "ls", "wc", "cat") and any("train" in word for word in files):
            self._disk.has_read_training = True
        if name == "awk" and _ONE_ROW.search(program):
            value = join([value, Value(hardcoded=place, size=1)])
        if name == "cat" and not files:
            return given
        return _Stream(value if name in _FILTERS else join([value.computed(), UNKNOWN]))


def _is_file(word: str) -> bool:
    return bool(_FILE.match(word)) and ("/" in word or _has_suffix(word) or word == "..") and " " not in word


def _has_suffix(word: str) -> bool:
    """Returns whether the word ends as a file name does, and does not start with a host name."""
    return bool(_SUFFIX.search(word[-10:])) and not _HOST_AND_PATH.match(word)


def _grepped(following: SimpleCommand) -> tuple[str, ...]:
    """Returns the patterns of the next command of a pipe, if it is a grep."""
    words = [word for word in following.words if word != "xargs"]
    if not (following.is_piped and words and words[0] in _GREPS) or any(re.match(r"-\w{0,5}v", w) for w in words):
        return ()
    return tuple(word for word in words[1:] if not word.startswith("-"))


def _replacement(script: str) -> str:
    """Returns the text that a sed script inserts."""
    start = re.search(r"(?:^|[\d/$ ;])s([^\w\s])", script)
    if not start:
        return script
    delimiter = start[1]
    parts = script[start.end() :].split(delimiter)
    return delimiter.join(parts[1:-1]).replace("\\n", "\n") if len(parts) > 2 else script
