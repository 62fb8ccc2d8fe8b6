"""The research tools, against mocks of their services."""

import asyncio
import json

import aiohttp
import pytest

from proctor.gateway.budget import Budget, Meter
from proctor.gateway.network.options import choose_network
from proctor.gateway.tools import research, searches

BLOCKED = ["arxiv.org/abs/2401.00001", "code.test/author/method", "author.test", "*secret*method*"]


def page(name, day="2024-06-01T00:00:00.000Z", **others):
    url = f"https://web.test/{name}"
    return {"id": url, "url": url, "title": name, "publishedDate": day, "text": f"On {name}.", **others}


def paper(name, day="2020-05-06", **others):
    facts = {"paperId": "ab" * 20, "url": f"https://scholar.test/{name}", "externalIds": None, "openAccessPdf": None}
    return {**facts, "title": name, "abstract": None, "year": 2020, "publicationDate": day, **others}


class Tools:
    def __init__(self, tools=("web_search", "papers"), cutoff=None):
        self.events, self.halts, self.faults = [], [], []
        self.research = research.Research(
            choose_network("none", [], tools, cutoff),
            BLOCKED,
            lambda event: self.events.append(json.loads(json.dumps(event.stored_fields(), allow_nan=False))),
            lambda: self.session,
            Meter(Budget(), Budget(), Budget()),
            lambda *halt: self.halts.append(halt),
            self.faults.append,
        )

    def call(self, name, arguments):
        async def call():
            async with aiohttp.ClientSession() as self.session:
                return await self.research.call(name, arguments)

        return asyncio.run(call())

    def titles(self, name, **arguments):
        status, body = self.call(name, arguments)
        assert status == 200, body
        return [result["title"] for result in body["results"]]


@pytest.fixture(autouse=True)
def no_pauses(services, monkeypatch):
    monkeypatch.setattr(searches.SCHOLAR_RATE_LIMIT, "seconds", 0)
    monkeypatch.setattr("proctor.gateway.outages.pause_before_retry", lambda *arguments: 0.01)


def test_web_search_asks_for_the_rules_and_returns_the_contracts_fields(services):
    services.pages = [page("boosting")]
    tools = Tools()
    shown = {"title": "boosting", "url": "https://web.test/boosting", "date": "2024-06-01"}
    assert tools.call("web_search", {"query": "trees"}) == (200, {"results": [{**shown, "text": "On boosting."}]})
    asked = json.loads(services.requests[0].body)
    assert (asked["query"], asked["excludeDomains"]) == ("trees", ["author.test"])
    assert asked["endPublishedDate"] == "2024-12-31T23:59:59.999Z"
    (event,) = tools.events
    assert (event["query"], event["results"], event["service_cost"]) == (
        "trees",
        [{**shown, "text": "On boosting."}],
        0.007,
    )


def test_late_undated_and_blocked_pages_are_withheld(services):
    services.pages = [
        page("last day", "2024-12-31T23:00:00.000Z"),
        page("late", "2025-01-01"),
        page("undated", None),
        page("code", url="https://www.code.test/Author/method/tree/main"),
        page("A Secret New Method"),
        page("review", text="See [it](https://arxiv.org/abs/2401.00001v2)."),
        page("harmless", text="It is no secret that this method is old."),
    ]
    tools = Tools()
    assert tools.titles("web_search", query="x") == ["last day", "harmless"]
    assert tools.events[0]["withheld"] == {"late": 1, "undated": 1, "blocked": 3}


@pytest.mark.parametrize(
    ("name", "arguments"), [("paper_search", {"query": "x"}), ("paper_citations", {"paper_id": "DOI:10.1/a?b"})]
)
def test_late_and_blocked_papers_are_withheld(services, name, arguments):
    services.papers = [
        paper("old"),
        paper("late", "2024-07-01"),
        paper("last year", None, year=2023),
        paper("perhaps late", None, year=2024),
        paper("undated", None, year=None),
        paper("on arXiv", externalIds={"ArXiv": "2401.00001", "CorpusId": 7}),
        paper("at home", openAccessPdf={"url": "https://author.test/paper.pdf"}),
    ]
    status, body = Tools(cutoff="2024-06-30").call(name, arguments)
    assert status == 200
    assert [(found["title"], found["date"]) for found in body["results"]] == [
        ("old", "2020-05-06"),
        ("last year", "2023"),
    ]
    assert body["results"][0].keys() == {"title", "url", "date", "text", "paper_id"}
    (asked,) = services.requests
    assert asked.path in ("/graph/v1/paper/search", "/graph/v1/paper/DOI:10.1/a%3Fb/citations")
    assert asked.query["publicationDateOrYear"] == ":2024-06-30"
    assert "x-api-key" not in asked.headers


def test_paper_search_sends_its_own_key_and_may_find_nothing(services, monkeypatch):
    monkeypatch.setenv("SEMANTIC_SCHOLAR_API_KEY", "scholar-key")
    assert Tools().titles("paper_search", query="low-rank & é") == []
    assert services.requests[0].headers["x-api-key"] == "scholar-key"
    assert services.requests[0].query["query"] == "low rank & é"


def test_asking_for_what_is_blocked_finds_nothing_and_is_recorded(services):
    services.pages, services.papers, tools = [page("a")], [paper("a")], Tools()
    assert tools.titles("web_search", query="summary of https://arxiv.org/abs/2401.00001") == []
    assert tools.titles("paper_search", query="the secret method") == []
    assert tools.titles("paper_citations", paper_id="arXiv:2401.00001") == []
    assert [event["blocked"] for event in tools.events] == [True] * 3
    assert services.requests == []


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(("web_search", arguments) for arguments in (None, [], {}, {"query": 1}, {"query": " "})),
        ("paper_search", {"query": "x" * 1001}),
        *(("paper_citations", {"paper_id": id}) for id in ("a title", "search", "DOI:1/../../author/1")),
    ],
)
def test_wrong_arguments_are_explained_and_reach_no_service(services, name, arguments):
    tools = Tools()
    status, body = tools.call(name, arguments)
    assert (status, services.requests) == (400, [])
    assert "query" in body["error"] or "paper_id" in body["error"]
    assert tools.events[0]["error"] == body["error"]


def test_only_the_chosen_tools_are_on():
    tools = Tools(["papers"])
    assert tools.research.names == ["paper_search", "paper_citations"]
    error = "This run has no such tool. It has: paper_search, paper_citations."
    assert tools.call("web_search", {"query": "x"}) == (404, {"error": error})


def test_a_passing_fault_is_retried(services):
    services.pages, services.faults = [page("a")], [(429, {}, {"Retry-After": "0"}), None]
    assert Tools().titles("web_search", query="x") == ["a"]
    assert len(services.requests) == 3


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((503, b"down"), "status 503"),
        ((500, b"down"), "status 500"),
        ((429, {}), "status 429"),
        ((200, b"<html>"), "could not be read"),
        ((200, {"results": 5}), "could not be read"),
        (None, "could not be reached"),
    ],
)
def test_a_lasting_outage_ends_the_try_unfinished(services, monkeypatch, fault, words):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.1")
    services.faults, tools = [fault] * 100, Tools()
    status, answer = tools.call("web_search", {"query": "x"})
    assert (status, tools.halts, tools.faults) == (502, [("infrastructure", answer["error"])], [])
    assert words in answer["error"]


@pytest.mark.parametrize("fault", [(400, {}), (402, {}), (403, {}), (302, b"", {"Location": "/elsewhere"})])
def test_a_service_that_refuses_every_search_stops_the_run(services, fault):
    services.faults, tools = [fault] * 2, Tools()
    status, answer = tools.call("web_search", {"query": "x"})
    assert (status, tools.faults) == (502, [answer["error"]])
    assert f"status {fault[0]}" in answer["error"]
    assert {seen.path for seen in services.requests} == {"/search"}


@pytest.mark.parametrize("status", [400, 422])
def test_a_refusal_of_one_query_goes_back_to_the_agent(services, status):
    services.faults, tools = [(status, {})], Tools()
    assert tools.call("web_search", {"query": "x"})[0] == 400
    assert (tools.halts, tools.faults, tools.events[0]["cost"]) == ([], [], 0.007)


def test_a_403_that_passes_is_sent_again(services):
    services.faults, tools = [(403, {})], Tools()
    assert (tools.call("web_search", {"query": "x"})[0], tools.halts, tools.faults) == (200, [], [])


def test_an_unknown_paper_is_a_404():
    status, body = Tools().call("paper_citations", {"paper_id": "DOI:unknown"})
    assert status == 404
    assert "Semantic Scholar does not know" in body["error"]


def test_a_key_that_a_service_repeats_is_in_no_reply_or_record(services, monkeypatch):
    services.pages, tools = [page(services.key)], Tools()
    answers = [tools.call("web_search", {"query": "x"})]
    monkeypatch.setenv("EXA_API_KEY", "a-wrong-key")
    answers.append(tools.call("web_search", {"query": "x"}))
    assert answers[0][1]["results"][0]["title"] == "[key]"
    assert "Check EXA_API_KEY" in answers[1][1]["error"]
    assert not [key for key in (services.key, "a-wrong-key") if key in json.dumps([answers, tools.events])]


def test_calls_and_their_record_are_capped(services, monkeypatch):
    monkeypatch.setattr(research, "MAX_RESEARCH_CALLS", 2)
    tools = Tools()
    assert [tools.call("web_search", {"query": "x"})[0] for _ in range(5)] == [200, 200, 429, 429, 429]
    assert (len(services.requests), len(tools.events)) == (2, 3)
    assert tools.titles("paper_search", query="x") == []
