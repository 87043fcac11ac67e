"""The tokens that a CTC model emits: letters, or pieces of words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

import regex

from suc_torch.errors import InputError, located
from suc_torch.files import read_text

BLANK_NAMES = ("<blank>", "<blk>", "[PAD]")
DELIMITER_NAMES = ("|", "<space>", " ", "▁")
# SentencePiece and byte-level BPE mark the piece that starts a word; WordPiece marks the others.
START_MARKS, CONTINUATION_MARK = ("▁", "Ġ"), "##"

_PIECE = regex.compile(r" | ?[\p{L}\p{M}\p{N}']+")
_NUMBERED = re.compile(r"(\S+)\s+(-?[\d.]+)")


@dataclass(frozen=True)
class Alphabet:
    """One token for each column of the emissions.

    Attributes:
        blank: The column of the CTC blank.
        delimiter: The column of the token that ends a word. Pieces have none, so it is the blank.
    """

    tokens: tuple[str, ...]
    blank: int
    delimiter: int

    @classmethod
    def from_tokens(cls, tokens: Sequence[str]) -> Self:
        """Among letters, the blank is the first token unless another has one of its usual names."""
        blanks = [tokens.index(name) for name in BLANK_NAMES if name in tokens]
        if are_pieces(tokens):
            if not blanks and "<pad>" not in tokens:
                raise InputError("no token is the blank; put '<blank>' where its column is")
            blank = blanks[0] if blanks else tokens.index("<pad>")
            return cls(tuple(tokens), blank, delimiter=blank)
        delimiters = [tokens.index(name) for name in DELIMITER_NAMES if name in tokens]
        if not delimiters:
            raise InputError("no token ends a word; name that token '|'")
        return cls(tuple(tokens), blank=blanks[0] if blanks else 0, delimiter=delimiters[0])

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read one token a line. Each may be followed by its column, or by a score."""
        lines = read_text(path).splitlines()
        tokens = [line.strip() or " " for line in lines if line.strip() or line == " "]
        numbered = [match.groups() for match in map(_NUMBERED.fullmatch, tokens) if match]
        if len(numbered) == len(tokens):
            if {number for _, number in numbered} == set(map(str, range(len(tokens)))):
                numbered.sort(key=lambda pair: int(pair[1]))
            tokens = [token for token, _ in numbered]
        with located(path):
            return cls.from_tokens(tokens)

    @property
    def has_pieces(self) -> bool:
        return self.delimiter == self.blank

    @cached_property
    def texts(self) -> dict[int, str]:
        """What each column adds to a word, in lower case. A piece that starts one has a space."""
        others = {
            column: token
            for column, token in enumerate(self.tokens)
            if column not in (self.blank, self.delimiter)
        }
        if not self.has_pieces:
            return {column: token.lower() for column, token in others.items() if len(token) == 1}
        if any(token.startswith(START_MARKS) for token in self.tokens):
            texts = [
                f" {each[1:]}" if each.startswith(START_MARKS) else each for each in self.tokens
            ]
        else:
            texts = [f" {each}".removeprefix(f" {CONTINUATION_MARK}") for each in self.tokens]
        return {
            column: texts[column].lower() for column in others if _PIECE.fullmatch(texts[column])
        }

    @cached_property
    def silent(self) -> list[int]:
        """The columns that add nothing to a word."""
        return [column for column in range(len(self.tokens)) if column not in self.texts]

    @cached_property
    def letters(self) -> str:
        """The characters that words can be spelt with."""
        return "".join(dict.fromkeys("".join(self.texts.values()).replace(" ", "")))

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """Of each text. Tokens that differ only in case share one."""
        columns: dict[str, list[int]] = {}
        for column, text in self.texts.items():
            columns.setdefault(text, []).append(column)
        return columns

    def written(self, word: str) -> str:
        """What the texts of a word's tokens add up to."""
        return " " * self.has_pieces + word.lower()

    def spell(self, word: str) -> list[int] | None:
        """The fewest tokens that make the word, if any do."""
        text = self.written(word)
        shortest: dict[int, list[int]] = {0: []}
        for stop in range(1, len(text) + 1):
            ways = [
                [*tokens, self.columns[text[start:stop]][-1]]
                for start, tokens in shortest.items()
                if text[start:stop] in self.columns
            ]
            if ways:
                shortest[stop] = min(ways, key=len)
        return shortest.get(len(text))

    def read_alignment(self, columns: Sequence[int]) -> str:
        """The text that one token for each frame stands for."""
        texts = self.texts if self.has_pieces else self.texts | {self.delimiter: " "}
        return " ".join("".join(texts.get(column, "") for column, _ in groupby(columns)).split())


def are_pieces(tokens: Sequence[str]) -> bool:
    return any(
        len(each) > 1 and each.startswith((*START_MARKS, CONTINUATION_MARK)) for each in tokens
    )
