"""Classing and wording providers' errors. The words are the services' own, from recordings, SDKs and bug reports."""

import asyncio
import json
import time

import pytest

from proctor.gateway.faults import ProviderFailure, account_fault
from proctor.gateway.outages import Outages
from proctor.gateway.types import Endpoint

KEY = "sk-proj-abcdefgh0123456789wxyz"
ENDPOINT = Endpoint("acme", "big", "https://example.org/v1", KEY)
DAILY = "Quota exceeded. quotaId: GenerateRequestsPerDayPerProjectPerModel-FreeTier"


def failure(status, message, headers=None, **fields):
    return ProviderFailure(status, json.dumps({"error": {"message": message, **fields}}), headers or {})


@pytest.mark.parametrize(
    ("status", "message", "cause", "is_refusal"),
    [
        (400, "You have reached your specified API usage limits.", "credit", True),
        (403, "Key limit exceeded", "credit", True),
        (429, "You exceeded your current quota. insufficient_quota", "credit", True),
        (
            429,
            "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: gemini",
            "credit",
            True,
        ),
        (429, "You exceeded your current quota, please check your plan and billing details. limit: 10,", None, False),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 31538.", "too_long", True),
        (429, "Too many tokens, please wait before trying again.", None, False),
        (429, "invalid_request_error: Rate limit reached", None, False),
        (400, "API key not valid. Please pass a valid API key.", "key", True),
        (403, "The security token included in the request is invalid.", "key", True),
        (403, "The security token included in the request is expired", "expired", True),
        (400, "The provided model identifier is invalid.", "model", True),
        (400, "Invocation of model ID anthropic.claude with on-demand throughput isn't supported.", "model", True),
        (404, "model: claude-does-not-exist", "model", True),
        (400, "The requested model 'gpt-5.2-proo' does not exist.", "model", True),
        (404, "models/gemini-3.6-flahs is not found for API version v1beta", "model", True),
        (400, "Input is too long for requested model.", "too_long", True),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", "too_long", True),
        (500, "the request exceeds the available context size", "too_long", True),
        (400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'.", "needs_responses", True),
        (529, "Overloaded", None, False),
    ],
)
def test_an_error_is_classed_by_its_words(status, message, cause, is_refusal):
    found = failure(status, message)
    assert (found.cause, found.is_refusal, found.words) == (cause, is_refusal, message)


def test_amazons_throttling_is_known_by_its_header():
    found = failure(400, "Rate exceeded", {"x-amzn-errortype": "ThrottlingException:http://internal.amazon.com/"})
    assert (found.is_refusal, found.is_overload) == (False, True)


def test_the_words_are_found_in_a_list_that_was_cut_short():
    body = '[{"error": {"code": 400, "message": "No \\"such\\"\\n thing.", "details": [{"@ty'
    assert ProviderFailure(400, body).words == 'No "such" thing.'


@pytest.mark.parametrize(("probed", "fault"), [(failure(429, DAILY), "account"), (None, "transient")])
def test_a_days_quota_stops_the_run_at_once_if_a_probe_meets_it_too(probed, fault):
    async def probe(_):
        return probed

    assert asyncio.run(Outages(240).diagnose(1, failure(429, DAILY), time.monotonic(), probe)).fault == fault


def test_a_404_shows_the_servers_words_and_offers_translation_only_where_it_helps():
    said = account_fault(ENDPOINT, "chat", failure(404, "No endpoints found matching your data policy"))
    assert "matching your data policy" in said
    assert "ACME_BASE_URL" in said
    assert "--translate" not in said
    assert "--translate" in account_fault(ENDPOINT, "responses", failure(404, "Not Found"))
    assert "--translate" not in account_fault(ENDPOINT, "responses", failure(404, "The model `big` does not exist"))


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404])
def test_no_message_holds_a_credential(status):
    words = (
        f"Not for {KEY[:10]}***{KEY[-4:]} or ASIAIOSFODNN7EXAMPLE. The Canonical String is x-amz-security-token:FwoG"
    )
    said = account_fault(ENDPOINT, "chat", failure(status, words))
    assert not any(part in said for part in (KEY[:8], KEY[-4:], "ASIAIO", "FwoG"))


def test_an_alias_is_told_its_own_variables():
    endpoint = Endpoint("vllm", "big", "http://node/v1", KEY, variables=("SMALL_BASE_URL", "SMALL_API_KEY"))
    assert "Check SMALL_API_KEY." in account_fault(endpoint, "chat", failure(401, "No."))
    assert "SMALL_BASE_URL" in account_fault(endpoint, "chat", failure(404, "No."))
