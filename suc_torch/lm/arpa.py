"""ARPA files, which hold base-10 logs."""

import gzip
import math
import re
import zlib
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from suc_torch.errors import InputError
from suc_torch.files import read_lines, replacing
from suc_torch.lm.table import LN_10, NEVER, NgramTable
from suc_torch.lm.trie import ABSENT, END, ROOT, START, UNKNOWN, Indices, NgramTrie, make_vocabulary

UNLISTED_UNKNOWN = -100 * LN_10  # What KenLM gives <unk> in a file that lacks it.
LARGEST_ROUNDING_ERROR = 1e-3

_COUNT = re.compile(r"ngram\s+(\d+)\s*=\s*(\d+)")
_HEADING = re.compile(r"\\(\d+)-grams:")
_FIELD = re.compile(r"[^ \t]+")  # Not str.split: a word may hold a no-break space.

_CONVERT = "convert it with: compile-lm --text=yes IN OUT"
# compile-lm keeps a model quantised, and KenLM has no command that undoes build_binary.
_USE_ORIGINAL = "use the ARPA file that it was made from"
# How other kinds of model start. iARPA would parse, and give wrong probabilities.
_OTHER_FORMATS = {
    "iARPA": f"IRSTLM's iARPA, whose probabilities are not yet interpolated; {_CONVERT}",
    "blmt": f"IRSTLM's binary format; {_CONVERT}",
    "qARPA": f"IRSTLM's quantised qARPA; {_USE_ORIGINAL}",
    "Qblmt": f"IRSTLM's quantised binary format; {_USE_ORIGINAL}",
    "mmap lm ": f"KenLM's binary format; {_USE_ORIGINAL}",
}


@dataclass
class _Section:
    """The n-grams of one order. Words are numbered as they first appear in the file."""

    order: int
    words: array[int] = field(default_factory=lambda: array("i"))
    lines: array[int] = field(default_factory=lambda: array("i"))
    log_probs: array[float] = field(default_factory=lambda: array("d"))
    backoffs: array[float] = field(default_factory=lambda: array("d"))

    def add(self, line: str, number: int, word_ids: dict[str, int]) -> None:
        log_prob, *rest = _FIELD.findall(line)
        if len(rest) not in (self.order, self.order + 1):
            raise ValueError(f"expected a number, {self.order} word(s) and perhaps a back-off")
        self.log_probs.append(_natural_log(log_prob))
        if self.log_probs[-1] > LARGEST_ROUNDING_ERROR:
            raise ValueError(f"the log-probability {log_prob} is above 0")
        self.backoffs.append(_natural_log(rest.pop()) if len(rest) > self.order else 0.0)
        self.lines.append(number)
        for word in rest:
            if self.order == 1:
                word_ids.setdefault(word, len(word_ids))
            elif word not in word_ids:
                raise ValueError(f"{word!r} is not among the 1-grams")
            self.words.append(word_ids[word])


def read_arpa(path: Path, lowercase: bool = False) -> NgramTable:
    """Read a file; with `lowercase`, the likeliest of n-grams that differ only in case stays."""
    listed_words, sections = _parse(path)
    names = [
        word.lower() if lowercase or word.lower() in (START, END, UNKNOWN) else word
        for word in listed_words
    ]
    for marker in (START, END):
        if marker not in names:
            raise InputError(f"{path}: {marker} is not among the 1-grams")
    trie = NgramTrie(make_vocabulary(names))
    renumbered = np.array([trie.word_ids[name] for name in names])

    nodes = []
    for section in sections:
        words = renumbered[np.asarray(section.words)].reshape(-1, section.order)
        contexts = _find(trie, words[:, :-1])
        if (contexts == ABSENT).any():
            line = section.lines[contexts.argmin()]
            raise InputError(f"{path}, line {line}: the n-gram's context is not listed")
        if section.order > 1:
            trie = trie.extended(contexts, words[:, -1])
        nodes.append(trie.child(contexts, words[:, -1]))

    listed_log_probs = np.concatenate([section.log_probs for section in sections])
    listed_backoffs = np.concatenate([section.backoffs for section in sections])
    likeliest_first = np.argsort(-listed_log_probs, kind="stable")
    listed, first = np.unique(np.concatenate(nodes)[likeliest_first], return_index=True)
    log_probs, backoffs = np.full(len(trie), UNLISTED_UNKNOWN), np.zeros(len(trie))
    log_probs[listed] = listed_log_probs[likeliest_first[first]].clip(max=0)
    backoffs[listed] = listed_backoffs[likeliest_first[first]]
    log_probs[ROOT] = backoffs[trie.levels[-1]] = 0
    return NgramTable(trie, log_probs, backoffs)


def write_arpa(table: NgramTable, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _arpa_lines(table))


def _arpa_lines(table: NgramTable) -> Iterator[str]:
    texts = table.trie.texts()
    log_probs, backoffs = (table.log_probs / LN_10).tolist(), (table.backoffs / LN_10).tolist()
    levels = [range(level.start, level.stop) for level in table.trie.levels]
    if len(levels) == 1:
        levels.append(range(0))  # KenLM refuses a file without a 2-gram section.
    yield "\\data\\"
    for order, nodes in enumerate(levels, 1):
        yield f"ngram {order}={len(nodes)}"
    for order, nodes in enumerate(levels, 1):
        yield f"\n\\{order}-grams:"
        for node in nodes:
            backoff = f"\t{backoffs[node]:.9g}" if backoffs[node] else ""
            yield f"{log_probs[node]:.9g}\t{texts[node]}{backoff}"
    yield "\n\\end\\"


def _parse(path: Path) -> tuple[list[str], list[_Section]]:
    lines = enumerate((line.strip(" \t\n") for line in read_lines(path)), 1)
    _skip_preamble(path, (line for _, line in lines))
    promised: dict[int, int] = {}
    word_ids: dict[str, int] = {}
    sections: list[_Section] = []
    for number, line in lines:
        try:
            if not line:
                continue
            if line == "\\end\\":
                break
            if heading := _HEADING.fullmatch(line):
                sections.append(_Section(len(sections) + 1))
                if int(heading[1]) != len(sections):
                    raise ValueError(f"expected the {len(sections)}-grams")
            elif sections:
                sections[-1].add(line, number, word_ids)
            elif count := _COUNT.fullmatch(line):
                promised[int(count[1])] = int(count[2])
            else:
                raise ValueError("expected a count, such as 'ngram 1=100'")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from error

    found = {section.order: len(section.lines) for section in sections}
    for order in sorted(promised | found):
        if promised.get(order, 0) != found.get(order, 0):
            raise InputError(
                f"{path}: the header promises {promised.get(order, 0)} {order}-grams, "
                f"but the file has {found.get(order, 0)}"
            )
    return list(word_ids), [section for section in sections if section.lines]


def _skip_preamble(path: Path, lines: Iterator[str]) -> None:
    try:
        first = next(filter(None, lines), "")
    except InputError:  # A binary model is not text, but its first bytes name its kind.
        _refuse_other_formats(path, _first_bytes(path).decode("latin-1"))
        raise
    _refuse_other_formats(path, first)
    if first != "\\data\\" and "\\data\\" not in lines:
        raise InputError(f"{path}: this is not an ARPA file; it has no \\data\\ line")


def _refuse_other_formats(path: Path, start: str) -> None:
    for mark, description in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise InputError(f"{path}: this is not ARPA but {description}")


def _first_bytes(path: Path) -> bytes:
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    if path.is_file():  # Opening a pipe again would wait for ever.
        with suppress(OSError, EOFError, zlib.error), open_file(path, "rb") as file:
            return file.read(max(map(len, _OTHER_FORMATS)))
    return b""


def _natural_log(base_10: str) -> float:
    value = float(base_10)
    if not value < math.inf:
        raise ValueError(f"{base_10} is not the log of a probability")
    return NEVER if value == -math.inf else value * LN_10


def _find(trie: NgramTrie, ngrams: Indices) -> Indices:
    nodes = np.full(len(ngrams), ROOT)
    for words in ngrams.T:
        nodes = trie.child(nodes, words)
    return nodes
