import pytest
from hypothesis import given
from hypothesis import strategies as st

from suc_torch import InputError
from suc_torch.data.text import Normaliser

ENGLISH = "abcdefghijklmnopqrstuvwxyz'"


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Pay my BILL, please!", "pay my bill please"),
        ("what’s  the 'best' non-stop", "what's the best non stop"),
        ("flight 42", "flight forty two"),
        ("dc10", "dc ten"),
        ("the 21st", "the twenty first"),
        ("at 8:05 or 9:00 or 10:30pm", "at eight oh five or nine or ten thirty pm"),
        ("$1 or $1,200.50", "one dollar or one thousand two hundred dollars fifty"),
        ("3.25% & up", "three point two five percent and up"),
        ("in 1991", "in nineteen ninety one"),
        ("007", "zero zero seven"),
        ("5551234", "five five five one two three four"),
        ("[noise] yes <unk>", "yes"),
        ("Привет, МИР", "привет мир"),
        ("मेरा बिल", "मेरा बिल"),
        ("我要付款。", "我 要 付 款"),
        ("?!", ""),
    ],
)
def test_text_becomes_spoken_words(written, spoken):
    assert Normaliser()(written) == spoken


def test_text_is_fitted_to_the_alphabet():
    assert Normaliser(letters=ENGLISH)("Café Straße it's") == "cafe strasse it's"
    assert Normaliser(letters=ENGLISH[:-1] + "é")("Café it's") == "café its"


def test_numbers_follow_the_language():
    assert Normaliser("de")("Gleis 12") == "gleis zwölf"
    assert Normaliser("sw")("Basi 12.") == "basi 12"
    with pytest.raises(InputError, match="language=German"):
        Normaliser("German")


@given(st.text(max_size=30) | st.text("019$£,.:% stnd<>[]'", max_size=20))
def test_normalising_twice_changes_nothing(text):
    normalise = Normaliser()
    once = normalise(text)
    assert normalise(once) == once
    assert once == " ".join(once.split())
