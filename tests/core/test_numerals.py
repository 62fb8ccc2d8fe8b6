import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.core.numerals import numeral_at, numerals_in


@pytest.mark.parametrize(
    ("text", "value", "last_digit"),
    [
        ("0.85", 0.85, 0.01),
        (".85", 0.85, 0.01),
        ("85.2 percent", 85.2, 0.1),
        ("34,872.05", 34872.05, 0.01),
        ("34\u202f872", 34872, 1),
        ("35,000", 35000, 1000),
        ("30000", 30000, 1000),
        ("34.9k", 34900, 100),
        ("35 thousand", 35000, 1000),
        ("1.25M", 1250000, 10000),
        ("2 billion", 2e9, 1e9),
        ("3.49e4", 34900, 100),
        ("3.49E+04", 34900, 100),
        ("3.5 x 10^-4", 0.00035, 0.00001),
        ("3.5\u00d710\u207b\u2074", 0.00035, 0.00001),
    ],
)
def test_value_and_precision(text, value, last_digit):
    numeral = numeral_at(text)
    assert (numeral.value, numeral.last_digit, numeral.end) == (value, pytest.approx(last_digit), len(text))


def test_a_list_and_other_units_are_left_alone():
    assert [each.value for each in numerals_in("1,2,3000 5 km 7 MB 2 minutes v1.2")] == [1, 2, 3000, 5, 7, 2]


@given(st.floats(1e-3, 1e11), st.sampled_from(["{:,.2f}", "{:.3e}", "{:,.0f}", "{:.4f}"]))
def test_what_python_formats_is_within_half_a_digit(number, form):
    numeral = numeral_at(form.format(number))
    assert abs(numeral.value - number) <= 0.51 * numeral.last_digit
