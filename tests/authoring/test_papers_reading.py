"""Papers' files, the checking of a model's answer against the paper, and the user's table."""

import io
import sys
from pathlib import Path

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.authoring.document_text import read_document
from proctor.contrib.papers.card import Card
from proctor.contrib.papers.metadata import Metadata
from proctor.core.errors import ProctorError
from support.papers import ANSWER, PAPER, TITLE, card, pdf_bytes

CODE = "https://github.com/example-lab/drift_lens"


def saved(name, data):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return Path(name)


def encrypted(password):
    writer, file = pypdf.PdfWriter(clone_from=io.BytesIO(pdf_bytes([PAPER]))), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="RC4-128")
    writer.write(file)
    return file.getvalue()


def test_a_faithful_answer_is_kept_whole():
    made = card()
    assert (made.title, made.authors, made.arxiv) == (TITLE, ["Author Öne", "Author Two"], "2503.01234")
    assert made.date == "2025-03"  # the id's month is earlier than the second version's stamp
    assert made.method.terms == ["lens reweighting"]  # Ridge is a baseline
    assert [(each.name, each.public) for each in made.data_sets] == [("GridLoad", True), ("PlantLog", False)]
    assert [each.method for each in made.results] == [0.3, 8.75, 871.5]
    assert made.results[2].baselines == {"SeasonalNaive": 1204.5}
    assert (made.compute.gpus, made.compute.hours, made.compute.gpu_memory_gb) == (4, 48, 40)
    assert made.code_links == [CODE]
    assert made.notes == ["The paper gives no GPU memory; 40 GB is that of the smallest NVIDIA A100."]


def test_what_the_paper_does_not_say_is_left_out_and_noted():
    made = card(
        title="Another Paper Altogether",
        authors=["Author Two", "Author Three"],
        date={"value": "2024-01-01", "quote": "Published in 2024"},
        arxiv="2401.99999",
        doi="10.1000/invented",
        baselines=["Ridge", "Prophet", "ARI"],
        data_sets=[{"name": "GridLoad", "links": ["https://data.example.org/other"]}, {"name": "ETTh1"}],
        results=[{"data_set": "GridLoad", "metric": "MAE", "baselines": {"Ridge": 10.3, "LSTM": 12.5}, "method": 8.75}],
        compute=ANSWER["compute"] | {"gpus": 8, "gpu": "H100", "gpu_memory_gb": 80, "time": 36},
        citations=500,
        stars=900,
    )
    assert (made.title, made.authors, made.baselines) == ("fallback", ["Author Two"], ["Ridge"])
    assert (made.date, made.arxiv, made.doi, made.citations, made.stars) == (None,) * 5
    assert [(each.name, each.links) for each in made.data_sets] == [("GridLoad", [])]
    assert made.results[0].baselines == {}
    assert made.compute.model_dump(exclude_none=True).keys() == {"quotes"}
    assert "Left out of baselines, as not found in the paper: 'Prophet', 'ARI'." in made.notes


@pytest.mark.parametrize(
    ("printed", "is_kept"),
    [
        (f"[code]({CODE})", True),
        ("www.github.com/Example-Lab/drift_lens/, and", True),
        (f"{CODE}.git", True),
        (r"github.com/example-lab/drift\_lens", True),
        ("https://github.com/example-\nlab/drift_lens.\nNext", True),
        ("https://github. com/example-lab/\ndrift_lens", True),
        (f"{CODE}2", False),
        (f"{CODE}_v2", False),
        (f"{CODE}-old", False),
        ("https://notgithub.com/example-lab/drift_lens", False),
        ("the example-lab's drift_lens on github.com", False),
    ],
)
def test_a_link_is_kept_only_if_it_stands_in_the_paper(printed, is_kept):
    assert card(PAPER.replace(f"{CODE}.", printed)).code_links == [CODE] * is_kept


def test_a_results_data_set_may_be_put_together_from_the_papers_words():
    results = [{"data_set": name, "metric": "MAE", "method": 8.75} for name in ("GridLoad (public)", "GridLoad hourly")]
    assert [each.data_set for each in card(results=results).results] == ["GridLoad (public)"]


def test_the_start_of_a_link_is_not_a_link():
    assert card(code_links=["https://github.com/example-lab", "github.com", "javascript:x"]).code_links == []


@pytest.mark.parametrize(
    ("quote", "value", "date"),
    [
        ("14 Apr 2025", "2025-04-14", "2025-04-14"),
        ("Apr 2025", "2025-04-01", "2025-04"),
        ("2025", "2025-01-01", "2025"),
    ],
)
def test_a_date_is_no_finer_than_its_quote(quote, value, date):
    assert card(arxiv=None, date={"value": value, "quote": quote}).date == date


@pytest.mark.parametrize(
    ("quote", "said", "expected"),
    [
        ("It took 1,200 GPU-hours.", {"time": 1200, "unit": "GPU hours"}, {"gpu_hours": 1200}),
        ("It takes 90 minutes on a CPU.", {"gpus": 0, "time": "90", "unit": "minutes"}, {"gpus": 0, "hours": 1.5}),
        ("We ran it at home.", {"gpus": 0}, {}),
        ("One A100-80GB", {"gpus": 1, "gpu_memory_gb": "80GB"}, {"gpus": 1, "gpu_memory_gb": 80}),
        ("An RTX2080 Ti", {"gpu": "RTX2080 Ti"}, {"gpu": "RTX2080 Ti", "gpu_memory_gb": 11}),
    ],
)
def test_compute_is_read_from_its_quote(quote, said, expected):
    compute = card(PAPER + quote, compute=said | {"quotes": [quote]}).compute
    assert compute.model_dump(exclude_none=True, exclude={"quotes"}) == expected


KEYS = st.sampled_from(["name", "links", "value", "quote", "quotes", "gpus", "time", "data_set", "metric", "baselines"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "GridLoad", "2025", "\ud800", "."]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)


@given(ANYTHING)
def test_an_answer_of_any_shape_gives_a_card_that_reads_back(value):
    made = card(**dict.fromkeys(ANSWER, value))
    assert Card.model_validate_json(made.model_dump_json()) == made


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_as_editors_save_it(encoding):
    assert read_document(saved("p.md", PAPER.replace("\n", "\r\n").encode(encoding))).text == PAPER.strip()


def test_ligatures_and_embedded_images_are_undone():
    text = read_document(saved("p.md", f"{PAPER}\ufb01ne ![](data:image/png;base64,{'QUJD' * 999})")).text
    assert text.endswith("fine ![]()")


def test_a_pdf_gives_its_text_and_the_targets_of_its_links():
    document = read_document(saved("p.pdf", pdf_bytes([PAPER.replace(CODE, "this page"), None], link=CODE)))
    assert card(document.text) == card()
    assert document.notes == ["Little or no text could be read on 1 page: 2."]


def test_a_pdf_that_opens_without_a_password_is_read():
    assert TITLE in read_document(saved("p.pdf", encrypted(""))).text


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("p.pdf", pdf_bytes([None, "Page 2"]), "probably a scan"),
        ("p.pdf", encrypted("secret"), "encrypted"),
        ("p.pdf", pdf_bytes([PAPER])[:700], "damaged"),
        ("p.pdf", pdf_bytes([]), "damaged"),
        ("p.pdf", b"<html>Forbidden</html>", "not a PDF"),
        ("p.docx", b"PK\x03\x04" + PAPER.encode(), "not text or a PDF"),
        ("p.md", b"", "only 0 letters"),
        ("p.md", b"word " * 500_000, "may have 2,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_a_readable_paper_names_the_cause(name, data, cause):
    with pytest.raises(ProctorError, match=cause):
        read_document(saved(name, data))


def test_without_the_extra_a_pdf_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(ProctorError, match=r"ml-proctor\[pdf\]"):
        read_document(saved("p.pdf", pdf_bytes([PAPER])))


@pytest.mark.parametrize(
    "table",
    [
        "paper,citations,stars,date\ndrift.pdf,1234,1200,2025-02-14\n",
        'My papers\n\nFile, Citations ,STARS,Date\n\n2025/drift,"1,234",1.2k,"Feb 14, 2025"\n',
        f"title;citations;stars;date\r\n{TITLE.upper()};1.234;1200,0;14.02.2025\r\n",
        "paper\tcitations\tstars\tdate\n2503.01234\t1 234\t1.2E+03\t2025-02-14 00:00:00\n",
    ],
)
def test_metadata_is_read_as_people_save_it(table):
    made = Metadata(saved("m.csv", table)).applied_to(card(), Path("2025/drift.pdf"))
    assert (made.citations, made.stars, made.date) == (1234, 1200, "2025-02-14")
    assert made.origins == dict.fromkeys(("citations", "stars", "date"), "m.csv")


def test_metadata_leaves_empty_cells_unknown_and_tells_what_it_did_not_use():
    table = Metadata(saved("m.csv", "paper,stars,code,cites\ndrift,n/a,example.org/code,3\ndirft,5,,4\n"))
    made = table.applied_to(card(), Path("drift.md"))
    assert (made.stars, made.code_links) == (None, ["https://example.org/code", CODE])
    assert table.warnings == [
        "In m.csv, these rows match no card: 'dirft'.",
        "In m.csv, these columns are not read: 'cites'.",
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("paper,date\na,01/02/2025\n", "date of 'a'.*either number could be the month"),
        ("paper,date\na,2025-02-30\n", "not a date"),
        ("paper,stars\na,-3\n", "not a count"),
        ("paper,stars\na,1.000\n", "decimals or thousands"),
        ("paper,stars\na,1\na.pdf,2\n", "two rows"),
        ("paper,stars,Stars\na,1,2\n", "twice"),
        ("paper,stars\n,1\n", "figures but no paper"),
        ("name,stars\na,1\n", "the column paper"),
        ("paper,cites\na,1\n", "none of the columns"),
    ],
)
def test_unclear_metadata_names_the_cause(table, cause):
    with pytest.raises(ProctorError, match=cause):
        Metadata(saved("m.csv", table))
