"""Text normalisation, the same for transcripts, hypotheses and typed requests."""

import re
import unicodedata
from dataclasses import dataclass

import regex

from suc_torch.data.numerals import check_language, spell_numerals

_MARKUP = regex.compile(r"\[[^\[\]]{0,40}\]|<[^<>\s]{0,40}>")  # [noise], <unk>
_APOSTROPHES = str.maketrans("’‘ʼ`´", "'''''")
# In scripts that put no space between words, each character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+"
_WORD = regex.compile(rf"{_SPACED}(?:'{_SPACED})*|{_UNSPACED}\p{{M}}*", regex.VERSION1)
_PLAIN = re.compile(r"[a-z]++(?:[ '][a-z]++)*+")


@dataclass(frozen=True)
class Normaliser:
    """Rewrites text as lower-case words, without punctuation, with numbers spelt out.

    Attributes:
        language: The language that numbers are spelt in; if `num2words` lacks it, they stay.
        letters: What the acoustic model can spell, if there is one. Other letters lose their
            accents; a word that still cannot be spelt stays, and is never recognised.
    """

    language: str = "en"
    letters: str | None = None

    def __post_init__(self) -> None:
        check_language(self.language)

    def __call__(self, text: str) -> str:
        if not _PLAIN.fullmatch(text):
            text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).lower()
            text = spell_numerals(_MARKUP.sub(" ", text), self.language).lower()
            text = " ".join(_WORD.findall(text))
        if self.letters is None or not text.strip(f"{self.letters} "):
            return text
        strangers = set(text).difference(self.letters, " ")
        return text.translate({ord(c): _respell(c, self.letters) for c in strangers})


def count_words(text: str) -> int:
    """Of normalised text, which has one space between words."""
    return text.count(" ") + bool(text)


def _respell(character: str, letters: str) -> str:
    if character == "'" or unicodedata.combining(character):
        return ""
    parts = unicodedata.normalize("NFKD", character.casefold())
    bare = "".join(part for part in parts if not unicodedata.combining(part))
    return bare if set(bare) <= set(letters) else character
