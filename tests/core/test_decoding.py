"""Text as editors save it."""

import pytest

from proctor.core.encoding import decode, decodings

FRENCH = "Le modèle prévoit la qualité de chaque fenêtre, à partir des données mesurées.\n"
RUSSIAN = "Модель предсказывает качество каждого окна по измеренным данным.\n"


@pytest.mark.parametrize(
    ("text", "encoding", "is_guessed"),
    [
        (FRENCH, "utf-8", False),
        (FRENCH, "utf-8-sig", False),
        (RUSSIAN, "utf-16", False),
        (RUSSIAN, "utf-32", False),
        (FRENCH, "cp1252", True),
        ("A paper by Author Öne1, in English.", "cp1252", True),
        (RUSSIAN, "cp1251", True),
        ("1,2,3\n" * 9000 + RUSSIAN + "1,2,3\n" * 7000, "cp1251", True),
    ],
    ids=range(8),
)
def test_text_comes_back(text, encoding, is_guessed):
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.is_guessed) == (text, is_guessed)


def test_a_first_part_that_ends_inside_a_character_is_still_utf8():
    assert decode("é é".encode()[:-1]).text == "é "


def test_a_code_page_is_never_taken_for_utf16():
    assert all(each.is_guessed for each in decodings("id,y\n1,猫\n2,犬\n".encode("cp932")))
