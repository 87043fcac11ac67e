"""What a feature is computed from."""

import math
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Self

# On the Zipf scale, a word has the base-10 log of its count in a billion words.
ZIPF_OFFSET = 9


class Sentence(str):
    """Normalised text, with what several features need worked out once.

    Attributes:
        original: As the recogniser wrote it, with its marks for noise and unknown words.
    """

    original: str
    language: str

    def __new__(cls, text: str, original: str | None = None, language: str = "en") -> Self:
        sentence = super().__new__(cls, text)
        sentence.original, sentence.language = text if original is None else original, language
        return sentence

    @cached_property
    def words(self) -> list[str]:
        return self.split()

    @cached_property
    def tags(self) -> list[str]:
        """Each word's Penn Treebank tag, by Brill's lexicon and context rules for English."""
        from textblob.en import lexicon, parser  # Slow to import.

        return [tag for _, tag in lexicon.context.apply(parser.find_tags(self.words))]

    @cached_property
    def frequencies(self) -> list[float]:
        """Each word's Zipf frequency in the language at large: 7.7 for "the", 0 for a non-word."""
        shares = word_shares(self.language)
        return [math.log10(shares[w]) + ZIPF_OFFSET if w in shares else 0.0 for w in self.words]


@cache
def word_shares(language: str) -> Mapping[str, float]:
    import wordfreq

    code = language.partition("_")[0]
    return wordfreq.get_frequency_dict(code) if code in wordfreq.available_languages() else {}
