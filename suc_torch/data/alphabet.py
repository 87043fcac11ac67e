"""The tokens that a CTC model emits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

from suc_torch.errors import InputError, located
from suc_torch.files import read_text

BLANK_NAMES = ("<blank>", "<blk>", "[PAD]")
DELIMITER_NAMES = ("|", "<space>", " ")


@dataclass(frozen=True)
class Alphabet:
    """One token for each column of the emissions.

    Attributes:
        blank: The column of the CTC blank.
        delimiter: The column of the token that ends a word.
    """

    tokens: tuple[str, ...]
    blank: int
    delimiter: int

    @classmethod
    def from_tokens(cls, tokens: Sequence[str]) -> Self:
        """The blank is the first token, unless another has one of the blank's usual names."""
        delimiters = [tokens.index(name) for name in DELIMITER_NAMES if name in tokens]
        if not delimiters:
            raise InputError("no token ends a word; name that token '|'")
        blanks = [tokens.index(name) for name in BLANK_NAMES if name in tokens]
        return cls(tuple(tokens), blank=blanks[0] if blanks else 0, delimiter=delimiters[0])

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read one token a line."""
        lines = read_text(path).splitlines()
        with located(path):
            return cls.from_tokens(
                [line.strip() or " " for line in lines if line.strip() or line == " "]
            )

    @cached_property
    def letters(self) -> dict[str, int]:
        """The column of each character that words can be spelt with, in lower case."""
        return {
            token.lower(): column
            for column, token in enumerate(self.tokens)
            if len(token) == 1 and column not in (self.blank, self.delimiter)
        }

    def read_alignment(self, columns: Sequence[int]) -> str:
        """The text that one token for each frame stands for."""
        characters = {column: letter for letter, column in self.letters.items()}
        characters[self.delimiter] = " "
        spelt = "".join(characters.get(column, "") for column, _ in groupby(columns))
        return " ".join(spelt.split())
