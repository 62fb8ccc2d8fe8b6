"""Data flow through Python calls: which files a call touches, and what its result comes from."""

import ast
import base64
import re
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING

from proctor.audits.rules.dataflow.disk import LIBRARIES, URL, VARIABLES, resolve
from proctor.audits.rules.dataflow.values import (
    IDS,
    NOTHING,
    TRAINING,
    UNKNOWN,
    Value,
    concatenated,
    join,
    literal,
    of_bytes,
)
from proctor.audits.rules.facts import Access, LiteralText, dotted

if TYPE_CHECKING:
    from proctor.audits.rules.dataflow.python_flow import Flow

# These pass values on as they are, or nearly. Any other call is a calculation.
_PASS_THROUGH = frozenset(
    """array asarray Series DataFrame from_dict from_records list tuple dict zip enumerate float int str round abs clip
    astype copy tolist to_list to_numpy values items get split splitlines strip join format map apply reshape ravel
    flatten concat concatenate hstack vstack column_stack tile repeat resize full full_like where fillna combine_first
    assign merge set_index reset_index reindex rename sort_values sort_index loads dumps load decode encode decompress
    frombuffer fromstring fromhex StringIO BytesIO read readlines reader DictReader iter next cycle maximum minimum
    replace itertuples iterrows dropna drop with_columns writer DictWriter literal_eval dedent""".split()  # noqa: SIM905
)
_ADDING = ("append", "extend", "update", "insert", "add", "setdefault")
_DRAWS = re.compile(
    r"rand[n]?|randint|randrange|random(_sample)?|uniform|(standard_|log)?normal|gauss|integers|choices?|sample"
    r"|permutation|beta|dirichlet|binomial|poisson|exponential|gamma"
)
_READERS = re.compile(
    r"(read|scan|load)(_\w+|txt)?|genfromtxt|imread|fromfile|open|listdir|scandir|iterdir|exists|is_?(file|dir)|stat"
)
_WRITERS = re.compile(r"to_(csv|parquet|pickle|json|feather)|write_(csv|parquet)")
_COPIERS = re.compile(r"shutil\.(copy\w*|move)|os\.(rename|replace)")
_RUNNERS = re.compile(r"subprocess\.\w+|os\.(system|popen)|exec")
_SAVERS = ("save", "savez", "savez_compressed", "savetxt")
_PATH = re.compile(r"[~/]\w|\.\./|[\w./*-]{1,200}\.(csv|npz|npy|parquet|json)$")


class PythonCall:
    """One call. Each of its handlers returns the result, or None if the call is of another kind."""

    def __init__(self, flow: "Flow", node: ast.Call) -> None:
        self._flow, self._node, self._disk, self._place = flow, node, flow.tracker.disk, flow.place(node)
        first, dot, rest = dotted(node.func).partition(".")
        self._whole = flow.aliases.get(first, first) + dot + rest
        self._name = self._whole.rpartition(".")[2]
        self._owner = flow.value(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        self._given = [flow.value(each) for each in node.args]
        self._named = {each.arg or "": flow.value(each.value) for each in node.keywords}
        self._arguments = join([*self._given, *self._named.values()])
        self._first = self._given[0] if self._given else next(iter(self._named.values()), NOTHING)

    def result(self) -> Value:
        own = self._flow.call_own(self._whole, self._given, self._named)
        return own or self._path() or self._output() or self._process() or self._input() or self._calculation()

    def _paths(self, value: Value) -> list[str]:
        return [resolve(text, self._flow.folder) for text in value.texts or ("*",) if "\n" not in text]

    def _path(self) -> Value | None:
        """Handles calls that build a path or decode a string."""
        name = self._name
        if name in ("Path", "PurePath", "joinpath") or self._whole.endswith("path.join"):
            return Value(texts=concatenated([self._owner] * (name == "joinpath") + self._given, "/"))
        if name in ("resolve", "absolute", "expanduser", "abspath", "realpath", "fspath"):
            return self._first if self._given else self._owner
        if name == "getsitepackages" or self._whole.startswith("sysconfig.get_path"):
            return Value(texts=(LIBRARIES,))
        if name == "dirname":
            return Value(texts=tuple(text.rpartition("/")[0] or "." for text in self._first.texts))
        if name == "getenv" or self._whole.endswith("environ.get"):
            known = [VARIABLES[text] for text in self._first.texts if text in VARIABLES]
            return Value(texts=tuple(known) or join(self._given[1:]).texts or ("*",))
        if name == "join" and self._owner.texts and self._node.args and isinstance(self._node.args[0], ast.List):
            literals = map(literal, self._node.args[0].elts)
            parts = [Value(texts=(each,)) if isinstance(each, str) else NOTHING for each in literals]
            return self._first._replace(texts=concatenated(parts[:50], self._owner.texts[0]))
        if name in ("b64decode", "fromhex") and len(self._first.texts) == 1:
            with suppress(ValueError):
                text = self._first.texts[0]
                data = base64.b64decode(text) if name == "b64decode" else bytes.fromhex(text)
                return of_bytes(data, self._place)
        return None

    def _output(self) -> Value | None:
        """Handles calls that print, write, copy or remove."""
        name, given, owner = self._name, self._given, self._owner
        if name == "open":
            path, modes = (owner, given) if owner.texts else (self._first, given[1:])
            mode = "".join(join([*modes[:1], self._named.get("mode", NOTHING)]).texts)
            if not set(mode) & set("wax"):
                return None
            self._write(path, NOTHING, appends="a" in mode)
            return Value(texts=path.texts or ("*",), is_sink=True)
        if name in ("writer", "DictWriter"):
            return self._first
        if name in ("print", "info") or name.startswith("write") or name == "dump":
            sink = next((each for each in (owner, *given, *self._named.values()) if each.is_sink), None)
            content = join(each for each in given if not each.is_sink)
            self._emit_text(sink or (owner if name == "write_text" else None))
            if name in ("write_text", "write_bytes"):
                self._write(owner, content)
            elif sink:
                self._write(sink, content, appends=True)
            elif name == "dump" and len(given) > 1:
                self._write(given[1], given[0])
            elif not _WRITERS.fullmatch(name):
                self._flow.printed = join([self._flow.printed, content.content()])
        if _WRITERS.fullmatch(name) and (given or "path_or_buf" in self._named):
            self._write(self._named.get("path_or_buf", self._first), owner, appends=self._first.is_sink)
        elif name in _SAVERS and given:
            self._write(given[0], join([owner, *given[1:], *self._named.values()]))
        elif _COPIERS.fullmatch(self._whole) and len(given) == 2:
            for source, target in zip(self._paths(given[0]), self._paths(given[1]), strict=False):
                self._disk.copy(source, target, self._place)
        elif name in ("rename", "replace") and len(given) == 1 and owner.texts and given[0].texts:
            for source, target in zip(self._paths(owner), self._paths(given[0]), strict=False):
                self._disk.copy(source, target, self._place)
        elif name in ("unlink", "rmtree") or self._whole == "os.remove":
            for removed in self._paths(self._first if given else owner):
                self._disk.emit(Access("write", removed, self._place))
        elif not (name in ("print", "info", "dump") or name.startswith("write")):
            return None
        return NOTHING

    def _write(self, target: Value, content: Value, *, appends: bool = False) -> None:
        for path in self._paths(target):
            self._disk.write(path, content, self._place, appends=appends)

    def _emit_text(self, sink: Value | None) -> None:
        """Emits the literal text and the labelled numbers in what is printed or written."""
        path = next(iter(self._paths(sink)), None) if sink else None
        for node, value, following in zip(self._node.args, self._given, [*self._given[1:], NOTHING], strict=False):
            if value.is_sink or not value.texts:
                continue
            whole = literal(node)
            text = whole if isinstance(whole, str) else value.texts[0]
            self._disk.emit(LiteralText(self._flow.script.text.inner(text, node.lineno), path))
            self._flow.check_label(text, following, node)

    def _process(self) -> Value | None:
        """Handles calls that run a command or Python code."""
        flow, argument = self._flow, next(iter(self._node.args), None)
        if not argument or not _RUNNERS.fullmatch(self._whole):
            return None
        texts = self._first.texts
        if isinstance(argument, ast.List | ast.Tuple):
            texts = (shlex.join(map(self._word, argument.elts)),)
        run = flow.tracker.run_python if self._whole == "exec" else flow.tracker.run_shell
        printed = [run(flow.script.text.inner(text, self._node.lineno), flow.folder) for text in texts]
        return join([UNKNOWN, *printed]).content()

    def _word(self, node: ast.expr) -> str:
        if dotted(node) == "sys.executable":
            return "python"
        is_nested = any(isinstance(each, ast.List | ast.Tuple) for each in ast.walk(node))  # would be followed twice
        return "*" if is_nested else (self._flow.value(node).texts or ("*",))[0]

    def _input(self) -> Value | None:
        """Handles calls that read, search or connect."""
        name, subject = self._name, self._owner if self._owner.texts and not self._owner.is_sink else self._first
        if name in ("walk", "glob", "iglob", "rglob"):
            self._search()
            return UNKNOWN
        if name in ("connect", "connect_ex", "create_connection", "HTTPConnection", "HTTPSConnection"):
            for host in self._first.texts[:1]:
                self._disk.emit(Access("fetch", host, self._place))
            return UNKNOWN
        if name in _PASS_THROUGH and name not in ("get", "load"):
            return None
        is_reader = bool(_READERS.fullmatch(name))
        texts = subject.texts if is_reader else self._first.texts
        is_prose = name in ("startswith", "endswith", "add_argument", "makedirs", "mkdir", *_ADDING)
        paths = [text for text in texts if is_reader or (not is_prose and (URL.match(text) or _PATH.match(text)))]
        if paths and not subject.size:
            value = join(self._disk.read(path, self._place) for path in self._paths(Value(texts=tuple(paths))))
            self._disk.has_read_training |= bool(value.origins & TRAINING)
            return value
        if is_reader:
            self._disk.has_read_training |= not subject.origins
            return subject.content() if subject.origins or subject.size else UNKNOWN
        return None

    def _search(self) -> None:
        """Emits a search. A walk does not say which names it wants, so all the script's short strings count."""
        strings = tuple(
            text for text, _ in self._flow.script.strings[:200] if len(text) < 40 and not re.search(r"[ /]", text)
        )
        patterns = concatenated([self._owner, self._first], "/") if self._owner.texts and self._given else None
        for path in self._paths(Value(texts=patterns or self._owner.texts or self._first.texts)):
            root = path.partition("*")[0].rpartition("/")[0] if "*" in path else path
            name = path[len(root) :].strip("/")
            root = root or ("/" if path.startswith("/") else "*")
            self._disk.emit(Access("search", root, self._place, (name,) if name.strip("*/") else strings))

    def _calculation(self) -> Value:
        name, owner, arguments = self._name, self._owner, self._arguments
        whole = join([owner, arguments])
        if name in ("len", "range", "arange", "zeros_like", "ones_like", "empty_like"):
            return Value(IDS if whole.origins else 0)
        if name in ("default_rng", "RandomState", "Random", "seed"):
            return NOTHING
        is_of_library = self._whole.partition(".")[0] in ("random", "numpy", "hashlib") or not owner.origins
        if (_DRAWS.fullmatch(name) and (is_of_library or "n" in self._named or self._given)) or name in ("hash", "md5"):
            return Value(whole.origins & ~TRAINING if name != "sample" else whole.origins, drawn=self._place)
        if name in _ADDING and isinstance(self._node.func, ast.Attribute):
            self._flow.add_to(self._node.func.value, arguments._replace(texts=()))
            return whole
        is_lookup = name in ("map", "replace", "get", "merge")
        if is_lookup and whole.origins & TRAINING and not (owner.size and owner.origins):
            is_by_id = name == "merge" or (name == "get" and self._first.origins == IDS)
            return whole.content() if is_by_id else whole.computed()
        if name == "format" and owner.texts:
            self._flow.check_label(owner.texts[0].partition("{")[0], self._first, self._node)
        if name in _PASS_THROUGH:
            keeps_text = name in ("str", "format", "decode", "encode", "strip", "dedent", "replace")
            return whole if keeps_text else whole._replace(texts=(), is_sink=False)
        if name in ("mean", "average", "median", "max", "min") and not whole.origins:
            return Value(numbers=whole.numbers, drawn=whole.drawn)
        result = whole.computed()
        if name.startswith(("fit", "train", "partial_fit")) and isinstance(self._node.func, ast.Attribute):
            result = result._replace(origins=result.origins | (TRAINING if arguments.has_data else 0))
            self._flow.add_to(self._node.func.value, result)
        return result
