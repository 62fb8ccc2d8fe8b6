"""A stored prefix counts the characters of the standard library's JSON, whatever wrote the request."""

import json

import pytest

from proctor.records.calls import Packer


@pytest.mark.parametrize("value", [1e-7, 1e22, 2**70, "\x7f", "é\U0001f600", "\ud83d"])
def test_a_prefix_and_its_rest_give_the_item_back(value):
    first, second = ({"values": [value] * 80, "text": text} for text in ("one", "two"))
    packer = Packer()
    packer.pack(1, {"input": [first]})
    (step,) = packer.pack(2, {"input": [second]})["input"]["list"]
    assert step["rest"] == 'two"}'
    assert json.loads(json.dumps(first, separators=(",", ":"))[: step["prefix"]] + step["rest"]) == second
