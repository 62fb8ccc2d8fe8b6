"""Semantic Scholar's rules, as the research tools and the cards' look-up must keep them."""

import asyncio
import threading
import time
from concurrent.futures import CancelledError

import aiohttp
import pytest

from proctor.contrib.papers.lookup import LookUp
from proctor.gateway.budget import Budget, Meter
from proctor.gateway.network.options import choose_network
from proctor.gateway.tools import searches
from proctor.gateway.tools.research import Research
from support.papers import TITLE, card

FOUND = (200, {"total": 1, "data": [{"title": TITLE, "citationCount": 41}]})
TOO_MANY = (429, {"message": "Too Many Requests"}, {"Retry-After": "0"})


@pytest.fixture
def scholar(serve, monkeypatch):
    def start(reply):
        monkeypatch.setenv("SEMANTIC_SCHOLAR_BASE_URL", (site := serve(reply)).url)
        return site

    return start


@pytest.fixture
def no_pace(monkeypatch):
    monkeypatch.setattr(searches.SCHOLAR_RATE_LIMIT, "seconds", 0)


def search(count=1):
    """The statuses that an agent gets."""

    def ignore(*arguments):
        pass

    async def ask():
        async with aiohttp.ClientSession() as session:
            network, meter = choose_network("none", [], ["papers"], None), Meter(Budget(), Budget(), Budget())
            tools = Research(network, [], ignore, lambda: session, meter, ignore, ignore)
            asked = (tools.call("paper_search", {"query": "trees"}) for _ in range(count))
            return [status for status, _ in await asyncio.gather(*asked)]

    return asyncio.run(ask())


def citations():
    return LookUp().applied_to(card().model_copy(update={"code_links": []})).citations


def test_searches_and_look_ups_together_send_one_request_a_second(scholar):
    times = []
    scholar(lambda seen, handler: times.append(time.monotonic()) or FOUND)
    began = time.monotonic()
    assert (search(2), citations()) == ([200, 200], 41)
    assert [int(each - began) >= number for number, each in enumerate(times)] == [True] * 3


def test_many_refusals_in_a_row_are_waited_out(scholar, no_pace):
    site = scholar(lambda seen, handler: TOO_MANY if len(site.requests) % 8 else FOUND)
    assert (search(), citations(), len(site.requests)) == ([200], 41, 16)


def test_patience_has_an_end(scholar, no_pace, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.3")
    scholar(lambda seen, handler: TOO_MANY)
    assert (search(), citations()) == ([502], None)


def test_a_failing_service_gets_three_tries(scholar, no_pace):
    site = scholar(lambda seen, handler: (503, {}, {"Retry-After": "0"}))
    assert (citations(), len(site.requests)) == (None, 3)


def test_a_look_up_that_waits_can_be_stopped(scholar, no_pace):
    look_up = LookUp()
    scholar(lambda seen, handler: threading.Timer(0.2, look_up.stop.set).start() or (429, {}, {"Retry-After": "200"}))
    with pytest.raises(CancelledError):
        look_up.applied_to(card())


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_hosts_proxy_is_used_unless_the_host_is_exempt(scholar, serve, no_pace, monkeypatch, scheme):
    site, proxy = scholar(lambda seen, handler: FOUND), serve(lambda seen, handler: FOUND)
    monkeypatch.setenv("http_proxy", scheme + proxy.authority)
    monkeypatch.setenv("no_proxy", "other.test")
    assert (search(), citations()) == ([200], 41)
    assert ([seen.target.startswith(site.url) for seen in proxy.requests], site.requests) == ([True, True], [])
    monkeypatch.setenv("no_proxy", "127.0.0.2")
    assert (search(), len(site.requests)) == ([200], 1)


@pytest.mark.parametrize("asked", [searches.paper_search("x", None), searches.paper_citations("DOI:10.1000/182", None)])
def test_null_data_is_no_results_and_another_shape_is_unreadable(asked):
    assert asked.read({"offset": 0, "data": None}) == asked.read({"total": 3, "data": None}) == []
    with pytest.raises(ValueError, match="not a list"):
        asked.read({"message": "Internal error"})
