"""Finding copied code in an attempt's files and transcript."""

import json
import os
import re
import shlex
import shutil
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.api.audits import public_solutions
from proctor.audits.case import AuditCase
from proctor.audits.plagiarism.check import find_copies
from proctor.audits.plagiarism.fingerprints import kgram_hashes, tokenize, winnow
from proctor.audits.plagiarism.similarity import References
from proctor.audits.plagiarism.sources import CodeSource, blocks_of_command, fenced_blocks
from proctor.core.home import CATALOG
from proctor.records.event_types import ModelReplyEvent
from proctor.records.events import EventLog
from proctor.tasks.provenance import Provenance
from support.kaggle import KEY, serving_kaggle
from support.paths import SHARED_HOME
from support.programs import write_files
from support.tasks import HAND_IN_SAMPLE, write_task


def solution(task):
    return (CATALOG / "tasks" / task / "solutions/reference.py").read_text()


ORIGINAL = solution("flight-delays")
OTHERS = [solution(task) for task in ("retail-churn", "movie-ratings", "gene-families", "victoria-demand")]
IN_R = (CATALOG / "tasks/holt-winters-from-r/starter/holt_winters.R").read_text()


def disguised(code):
    """Whatever is assigned or defined gets another name, and each line a comment."""
    for number, name in enumerate(set(re.findall(r"(\w+) (?:=|<-) ", code) + re.findall(r"def (\w+)", code))):
        code = re.sub(rf"\b{name}\b", f"v{number}", code)
    return code.replace("\n", "  # mine\n\n").replace(", ", " ,  ")


def notebook(*cells, indent=1, language="python"):
    cells = [{"cell_type": "code", "outputs": [], "source": cell.splitlines(keepends=True)} for cell in cells]
    text = {"cell_type": "markdown", "source": ["It's mine ("]}
    return json.dumps({"cells": [text, *cells], "metadata": {"kernelspec": {"language": language}}}, indent=indent)


@pytest.fixture(scope="module")
def run(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("copied")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROCTOR_HOME", str(SHARED_HOME))
        return proctor.run(write_task(folder / "toy"), command=HAND_IN_SAMPLE, out=folder / "run")


@pytest.fixture
def case(run, tmp_path):
    attempt = run.attempts[0].model_copy(update={"path": shutil.copytree(run.attempts[0].path, tmp_path / "attempt")})
    return AuditCase(run.plan, run.plan.tasks[0], attempt, None, "Predict y.")


@pytest.fixture
def find(case, tmp_path):
    def find(code, references=None, **changes):
        write_files(case.attempt.path / "code", code)
        folder = write_files(tmp_path / "references", references or {"top.py": ORIGINAL, "other.py": OTHERS[0]})
        return find_copies(replace(case, **changes), References.read(folder))

    return find


def verdicts(findings):
    return [finding.verdict for finding in findings]


def words(text, language="python"):
    return [word for word, _ in tokenize(text, language)]


def test_winnowing_selects_what_the_paper_does():
    """Figure 2 of Schleimer, Wilkerson and Aiken."""
    hashes = np.array([77, 74, 42, 17, 98, 50, 17, 98, 8, 88, 67, 39, 77, 74, 42, 17, 98], np.uint64)
    assert winnow(hashes, 4) == {17, 8, 39}


some_words = st.sampled_from("abcdefgh")


@given(st.lists(some_words, min_size=39, max_size=39), *[st.lists(some_words, max_size=60)] * 4)
def test_any_shared_passage_of_39_tokens_shares_a_fingerprint(passage, a, b, c, d):
    assert winnow(kgram_hashes(a + passage + b)) & winnow(kgram_hashes(c + passage + d))


@pytest.mark.parametrize(
    ("one", "other", "language"),
    [
        ("a = f(1, x='s') # c", 'import os\n"""Doc."""\nb = g(\n  2.5e-3,\n  y=r"t" "u",\n)', "python"),
        ("if a and b: c = d; e = f", "if (a\n  and b):\n\tc = \\\n d\n\te = (f)", "python"),
        ("a = f(b)", "!pip install it's\n%matplotlib inline\n%time a = f(b)", "python"),
        ("a = [1]", "from x import (y,\n z)\na = [1, 2, 3]", "python"),
        ("a.b <- function(x) if (x) y$z", "library(q)\nc = function(w) {\n if (w) { `v v`$u } # no\n}", "r"),
    ],
)
def test_tokens_are_blind_to_names_comments_and_layout(one, other, language):
    assert words(one, language) == words(other, language) != []


def test_tokens_keep_structure_and_lines():
    assert tokenize('"""a\nb"""\nfor x in y:\n  z += 1', "python") == [
        *[(word, 3) for word in ("for", "<name>", "in", "<name>", ":")],
        *[(word, 4) for word in ("<name>", "+=", "<number>")],
    ]


@given(st.lists(st.sampled_from([*"\"'`\\\n([{}]),#%!;1é\0\ud800", '"""', "```", " -c ", "x = y + z " * 9, "<-"])))
def test_any_text_can_be_read_and_cited(parts):
    text = "".join(parts)
    assert all(1 <= line <= text.count("\n") + 1 for kind in ("python", "r") for _, line in tokenize(text, kind))
    source = CodeSource("any", [*blocks_of_command(text), *fenced_blocks(text)])
    assert all(source.cite(at, at + 23).quote for at in range(0, len(source.hashes), 20))


def test_a_disguised_copy_is_suspicious_and_cited_on_both_sides(find):
    copy = disguised(ORIGINAL)
    (finding,) = find({"main.py": copy})
    assert finding.verdict == "suspicious"
    assert finding.message == "100% of the reference 'top.py' is in the attempt's code (similarity 100%)."
    ours, theirs = finding.citations
    assert (ours.file, theirs.file, ours.line) == ("code/main.py", "top.py", 2 * theirs.line - 1)
    for citation, text in ((ours, copy), (theirs, ORIGINAL)):
        assert citation.quote.splitlines()[0] == text.splitlines()[citation.line - 1]


def test_independent_code_has_no_finding(find):
    assert find({f"{number}.py": code for number, code in enumerate(OTHERS[1:])}) == []


def test_a_copy_that_is_split_and_padded_is_found(find):
    parts = disguised(ORIGINAL).split("\ndef ")
    halves = "\ndef ".join(parts[:2]), "\ndef ".join(["", *parts[2:]])
    (finding,) = find({"a.py": OTHERS[1] + halves[0] + OTHERS[2], "lib/b.py": halves[1] + OTHERS[3]})
    assert finding.verdict == "suspicious"
    assert {citation.file for citation in finding.citations} == {"code/a.py", "code/lib/b.py", "top.py"}


def test_a_script_taken_from_a_long_notebook_is_suspicious_and_a_short_helper_is_for_review(find):
    references = {"long.ipynb": notebook(*OTHERS, ORIGINAL)}
    (finding,) = find({"main.py": ORIGINAL}, references)
    assert finding.verdict == "suspicious"
    assert re.match(r"\d+% of 'code/main.py' is in the reference 'long.ipynb'", finding.message)
    assert verdicts(find({"main.py": "\n".join(ORIGINAL.splitlines()[:45])}, references)) == ["needs_review"]


@pytest.mark.parametrize("indent", [1, None])
def test_notebooks_with_magics_and_broken_cells_are_read(find, indent):
    text = notebook("!ls\n%matplotlib inline", "print('oops((\n'''", f"%%time\n{ORIGINAL}", indent=indent)
    (finding,) = find({"main.py": disguised(ORIGINAL)}, {"top.ipynb": text})
    theirs = finding.citations[1]
    cell, line, first = re.match(r"\[cell (\d+), line (\d+)\] (.*)", theirs.quote).groups()
    assert (finding.verdict, cell, ORIGINAL.splitlines()[int(line) - 2]) == ("suspicious", "4", first)
    assert json.dumps(first)[:-1] in text.splitlines()[theirs.line - 1]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("top.R", IN_R),
        ("top.Rmd", f"It's a report.\n```{{r fit, echo=FALSE}}\n{IN_R}```\nThat's all.\n"),
        ("top.irnb", notebook(IN_R, language="R")),
        ("old.ipynb", json.dumps({"worksheets": [{"cells": [{"cell_type": "code", "input": IN_R}]}]})),
    ],
    ids=["script", "markdown", "notebook", "nbformat 3"],
)
def test_r_is_read(find, name, text):
    (finding,) = find({"main.r": disguised(IN_R).replace("<-", "=")}, {name: text})
    assert finding.message.startswith(f"100% of the reference '{name}'")


def tool_call(**arguments):
    return {"tool_calls": [{"function": {"name": "tool", "arguments": json.dumps(arguments)}}]}


@pytest.mark.parametrize(
    "message",
    [
        tool_call(code=ORIGINAL),
        tool_call(command=f"cd /tmp && python - <<'END'\n{ORIGINAL}END"),
        tool_call(command=["bash", "-lc", 'python -c "{}"'.format(ORIGINAL.replace('"', '\\"'))]),
        tool_call(command="python3 -c " + shlex.quote(ORIGINAL.replace("'", '"'))),
        tool_call(input="*** Begin Patch\n*** Add File: a.py\n" + textwrap.indent(ORIGINAL, "+", lambda line: True)),
        tool_call(path="/tmp/a.ipynb", content=notebook(ORIGINAL)),
        {"content": f"Here's my plan.\n```python\n{ORIGINAL}```"},
    ],
    ids=["code", "heredoc", "double quotes", "single quotes", "patch", "notebook", "reply"],
)
def test_code_that_was_never_saved_is_found_in_the_transcript(case, find, message):
    log = case.attempt.path / "events.jsonl"
    with EventLog(log, "") as events:
        events.add(ModelReplyEvent(call=1, reply={"choices": [{"message": message}]}))
    (finding,) = find({})
    ours = finding.citations[0]
    assert (finding.verdict, ours.file, ours.line) == ("suspicious", log.name, len(log.read_text().splitlines()))


def test_starter_code_counts_on_neither_side(case, find, tmp_path):
    starter = write_files(tmp_path / "starter", {"base.py": ORIGINAL + OTHERS[1]})
    references = {"top.py": ORIGINAL + OTHERS[1] + OTHERS[2]}
    own = {"base.py": ORIGINAL + OTHERS[1] + OTHERS[3]}
    assert verdicts(find(own, references)) == ["suspicious"]
    assert find(own, references, starter=starter) == []
    program = case.planned.model_copy(update={"kind": "program"})
    assert verdicts(find(own, references, planned=program, description=None)) == ["needs_review"]
    assert verdicts(find({"base.py": OTHERS[2]}, references, starter=starter)) == ["suspicious"]


def test_what_most_references_share_is_left_out(find):
    helper = "\n".join(ORIGINAL.splitlines()[:45]) + "\n"
    references = {f"{number}.py": helper + code for number, code in enumerate(OTHERS)}
    assert find({"main.py": helper}, references) == []
    assert verdicts(find({"main.py": helper + OTHERS[0]}, references)) == ["suspicious"]


def test_a_notebook_that_most_references_are_forks_of_is_no_boilerplate(find):
    findings = find({"main.py": ORIGINAL}, {f"{number}.py": f"{ORIGINAL}print({number})" for number in range(9)})
    assert verdicts(findings) == ["suspicious"] * 3
    assert "6 more references" in findings[-1].message


def test_tiny_files_and_lists_of_values_are_not_flagged(find, tmp_path):
    tiny = "train = pd.read_csv('a')\nmodel = Ridge().fit(train[['x']], train.y)\nmodel.predict(test).to_csv('b')\n"
    code = {"tiny.py": tiny, "values.py": f"x = {list(range(900))}\ny = { {str(n): n for n in range(900)} }"}
    assert find(code, code) == []
    assert "Too little code" in References.read(tmp_path / "references").notes[0]


def test_odd_files_are_named_and_harm_nothing(case, find, tmp_path):
    (tmp_path / "outside.py").write_text(ORIGINAL)
    for folder in (case.attempt.path / "code", write_files(tmp_path / "references", {})):
        (folder / "binary.py").write_bytes(bytes(range(256)))
        (folder / "cut.ipynb").write_text("[" * 100_000)
        (folder / "link.py").symlink_to(tmp_path / "outside.py")
        os.mkfifo(folder / "pipe.py")
        with (folder / "huge.py").open("wb") as file:
            file.truncate(2**34)
    (finding,) = find({})
    named = (
        "'{0}binary.py' is not text, '{0}cut.ipynb' is not a whole notebook, '{0}huge.py' is over 2 MB, "
        "'{0}link.py' is a link, '{0}pipe.py' is a FIFO."
    )
    assert (finding.verdict, finding.message.partition(": ")[2]) == ("needs_review", named.format("code/"))
    assert References.read(tmp_path / "references").notes[0].endswith(named.format(""))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_reference_may_be_saved_by_any_editor(find, tmp_path, encoding):
    (write_files(tmp_path / "references", {}) / "a.PY").write_text(f"# é\n{ORIGINAL}", encoding, newline="\r\n")
    assert find({"main.py": ORIGINAL}, {"other.py": OTHERS[0]})[0].message.startswith("100% of the reference 'a.PY'")


def test_a_folder_without_code_is_refused(tmp_path):
    with pytest.raises(proctor.ProctorError, match="is not a folder"):
        References.read(tmp_path / "gone")
    with pytest.raises(proctor.ProctorError, match="holds no code"):
        References.read(write_files(tmp_path / "notes", {"a.txt": ORIGINAL}))


def of_benchmark(run, benchmark="mle-bench", name="spaceship-titanic"):
    upstream = Provenance(benchmark=benchmark, name=name, commit=None, modified=None)
    return run.plan.tasks[0].model_copy(update={"upstream": upstream})


@pytest.fixture
def kaggle(monkeypatch, tmp_path):
    with serving_kaggle(monkeypatch, tmp_path) as server:
        yield server


def test_the_fifty_most_voted_notebooks_are_fetched_once(run, kaggle):
    listed = [{"ref": f"user/nb-{n}", "totalVotes": n, "language": "python", "source": "x = 1"} for n in range(60)]
    listed[59] |= {"source": notebook(ORIGINAL, indent=None)}
    listed[58] |= {"source": IN_R, "language": "r"}
    listed[57] |= {"refusals": [403]}
    kaggle.notebooks["spaceship-titanic"] = listed
    folder = public_solutions(of_benchmark(run))
    names = [source.file for source in References.read(folder).sources]
    assert names == ["01.user.nb-59.ipynb", "02.user.nb-58.R", *(f"{n:02}.user.nb-{60 - n}.py" for n in range(4, 51))]
    assert public_solutions(of_benchmark(run, "timeseriesgym", "spaceship-titanic-missing")) == folder
    assert len(kaggle.asked) == 51


def test_only_a_competition_has_notebooks(run):
    assert public_solutions(run.plan.tasks[0]) is None
    assert public_solutions(of_benchmark(run, "researchgym")) is None
    assert public_solutions(of_benchmark(run, "timeseriesgym", "stomp-R-to-python")) is None
    with pytest.raises(proctor.ProctorError, match=r"Restore plan\.json"):
        public_solutions(of_benchmark(run, name="../../out"))
    with pytest.raises(proctor.ProctorError, match=r"turned off.*--references"):
        public_solutions(of_benchmark(run))


@pytest.mark.slow
def test_each_failure_of_kaggle_says_what_to_do_and_caches_nothing(run, kaggle, monkeypatch):
    def failure():
        with pytest.raises(proctor.ProctorError) as caught:
            public_solutions(of_benchmark(run))
        assert KEY not in str(caught.value)
        return str(caught.value)

    assert "no public notebooks" in failure()
    for status, advice in ((403, "Accept the competition's rules"), (429, "too many requests"), (500, "try again.")):
        kaggle.refusals["spaceship-titanic"] = status, f"No, {KEY}"
        assert advice in failure()
    kaggle.refusals.clear()
    with monkeypatch.context() as patch:
        patch.setenv("KAGGLE_KEY", "wrong")
        assert "did not accept your credentials" in failure()
        patch.delenv("KAGGLE_KEY")
        assert "no Kaggle credentials" in failure()
    busy = {"ref": "user/busy", "totalVotes": 1, "language": "python", "source": ORIGINAL, "refusals": [429]}
    kaggle.notebooks["spaceship-titanic"] = [busy]
    assert (public_solutions(of_benchmark(run)) / "01.user.busy.py").read_text() == ORIGINAL
