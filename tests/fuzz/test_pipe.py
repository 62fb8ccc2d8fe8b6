"""Whatever a program answers, its grader gets a plain value or blames the program."""

import json
import os
import struct
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from proctor.tasks.scripts import KIT
from support.fuzzing import altered, damaged, fuzz

sys.path.append(str(KIT))

from proctor_checks.calling import differs
from proctor_program import Program, ProgramError, expect_array, expect_size
from proctor_program.pipe import Pipe
from proctor_program.program import Allowance, Ending
from proctor_program.wire import encode

REPLY_SIZE = 2**20
DTYPES = ["|b1", "|i1", "<u8", "<f2", "<f8", "<c16", "<M8[D]", "<M8[as]", "<m8[Y]", "<M8[0s]", "<m8[9h]", "|O", "<U9"]
SIDES = [0, 0, 1, 1, 1, 2, 2, 3, -1, 2**31, 2**62, 2**64]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)
NUMBERS = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.datetime64_dtypes()
VALUES = st.recursive(
    SCALARS | st.binary() | st.text('[]{}"\\') | arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=0, min_side=0)),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(-9, 9), inner),
    max_leaves=6,
)
EXPECTED = [1.5, 3, [1.0, 2.0], [np.zeros(2), "a"], {"a": None}, "a", np.zeros((1, 1), bool)]


def message(text, data=b""):
    return struct.pack("<QQ", len(text), len(data)) + text + data


class Played:
    """A program that has said all it will say, and gone."""

    def __init__(self, said):
        replies, self._calls = os.memfd_create("replies"), os.memfd_create("calls")
        os.write(replies, b"".join([*encode("ready"), *encode(["returned", None]), said]))
        os.lseek(replies, 0, os.SEEK_SET)
        self.pipe = Pipe(replies, self._calls)

    def cpu_seconds(self):
        return 0

    def end(self, patience):
        self.pipe.close()
        return Ending("exited with status 0")


def answer(said):
    with Program(Played(said), Allowance(60, 60, REPLY_SIZE), "method", 0) as program:
        return program.call("predict")


@contextmanager
def blamed():
    try:
        yield
    except ProgramError as error:
        assert len(str(error)) < 2000  # noqa: PT017 - it need not be raised


def use_as_graders_do(said):
    note(said[:300])
    with blamed():
        value = answer(said)
        assert len(repr(value)) < 100 * REPLY_SIZE
        for expected in EXPECTED:
            differs(value, expected, 1e-6, 0)
        with blamed():
            expect_size(value, "it", at_most=100)
        for kind in ("float", "int", "bool"):
            for rank in range(4):
                with blamed():
                    assert np.isfinite(expect_array(value, "it", shape=[None] * rank, kind=kind)).all()
        # A grader may hand state on to the next sandbox.
        encode(["call", None, "learn", [value], {}])


def tagged(chance, scalar):
    """What a program that knows the format could write in it."""
    if (kind := chance.randrange(8)) < 2:
        return chance.choice([scalar, scalar, 1, 10**400, "\ud800", {"bytes": 3}])
    if kind < 5:
        return {"array": [chance.choice(DTYPES), chance.choices(SIDES, k=chance.choice([0, 1, 1, 2, 3, 32]))]}
    parts = [tagged(chance, scalar) for _ in range(chance.randrange(4))]
    return chance.choice([parts, parts, {"tuple": parts}, {"dict": [[scalar, part] for part in parts]}])


def test_any_reply_gives_a_value_or_blames_the_program():
    def forged_replies(scalar, chance):
        opening, closing = chance.choice([("[", "]"), ('{"tuple":[', "]}"), ('{"dict":[[0,', "]]}")])
        depth = chance.choice([0] * 30 + [1, 2, 30, 70, 300, 900, 5000])
        text = f'["returned",{opening * depth}{json.dumps(tagged(chance, scalar))}{closing * depth}]'
        if chance.random() < 0.1:
            text = json.dumps(altered(chance, ["raised", "KeyError", "a.py, line 1", "oh"], tagged(chance, scalar)))
        use_as_graders_do(message(text.encode(), chance.choice([b"\0", b"\1", b"\x7f", b"\xff"]) * 512))

    fuzz(forged_replies, SCALARS, each=100, share=0.6)


def test_a_value_arrives_whole_and_a_damaged_one_does_no_harm():
    def damaged_replies(value, chance):
        said = b"".join(encode(["returned", value]))
        np.testing.assert_equal(answer(said), value)
        use_as_graders_do(damaged(chance, said, [b"[", b"]", b'"', b"\\", b"-", b"9" * 19, b"\xff", b"1e999"]))

    fuzz(damaged_replies, VALUES, each=30, share=0.4)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"array":["<M8[0s]",[2]]}', "bytes that are no message"),
        ('{"array":["<f8",{"bytes":1}]}', "bytes that are no message"),
        ('{"array":["|b1",[4611686018427387904,0]]}', "empty arrays of over 16,777,216 rows"),
        ('{"array":["|b1",[0,4611686018427387904]]}', "empty arrays of over 16,777,216 rows"),
        (json.dumps([{"array": ["|b1", [2**23, 0]]}] * 3), "empty arrays of over 16,777,216 rows"),
        ("[" * 201 + "]" * 201, "nested over 200 deep"),
        ('{"dict":[[0,' * 201 + "0" + "]]}" * 201, "nested over 200 deep"),
        ("[" * 100_000 + "]" * 100_000, "nested over 200 deep"),
    ],
    ids=range(8),
)
def test_a_reply_that_would_break_the_grader_is_the_programs_fault(text, reason):
    with pytest.raises(ProgramError, match=reason):
        answer(message(f'["returned",{text}]'.encode(), bytes(16)))


def test_a_reply_at_the_limits_arrives():
    tree = None
    for _ in range(200):
        tree = {"left": tree}
    assert answer(b"".join(encode(["returned", tree]))) == tree
    assert answer(b"".join(encode(["returned", np.empty((2**24, 0))]))).shape == (2**24, 0)


def test_times_in_unlike_units_are_no_numbers():
    with pytest.raises(ProgramError, match="be numbers"):
        expect_array([np.ones(1, f"M8[{unit}]") for unit in ("Y", "ns", "as")], "it", shape=(3, 1))
