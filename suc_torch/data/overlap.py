"""Keeping held-out data out of training.

The same recording, or the same list of scores, never arises twice by chance. Short sentences do:
callers say "yes" and "pay my bill" all day. So those count only if the long ones recur too.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from heapq import nlargest
from operator import attrgetter

from suc_torch.data.corpus import Corpus, split_off_dev
from suc_torch.data.text import Normaliser, count_words
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError

log = logging.getLogger(__name__)

TOP_HYPOTHESES, ROUNDED_DECIMALS = 3, 4
LONG_SENTENCE_WORDS = 7
# A set of sentences was copied if this share of its long ones recur, and there are enough to tell.
COPIED_SHARE, ENOUGH_SENTENCES = 0.9, 20
# An LM loses little with a line, so shorter ones can tell. A list of commands still stays.
LM_TELLING_WORDS = 4

_normalise = Normaliser()


def kept_apart(corpus: Corpus, seed: int) -> Corpus:
    """No row stays in two splits. Dev is split off from training if little or none is left."""
    train, given, test = corpus
    train = _once_each(without_test_rows(train, test, "training"), "training")
    given = _once_each(given, "dev")
    dev = _without(_without(given, test, "dev", "test"), train, "dev", "training")
    if 2 * len(dev) <= len(given):
        train, dev = split_off_dev(train + dev, seed)
        log.info("Holding out %d training rows as the dev set", len(dev))
        dev = _without(dev, train, "dev", "training")
    return Corpus(train, dev, test)


def without_test_rows(rows: list[Utterance], test: list[Utterance], name: str) -> list[Utterance]:
    """`name` is that of the set that `rows` are."""
    if 2 * (count := sum(recurring(test, rows))) > len(test):
        raise InputError(
            f"{count} of the {len(test)} test rows are also in the {name} set, so the test would "
            "mean nothing; give data.test other rows, or leave it out"
        )
    return _without(rows, test, name, "test")


def without_sentences_of(
    splits: Mapping[str, Sequence[Utterance]], lines: Sequence[str], normalise: Callable[[str], str]
) -> list[str]:
    """The lines of `lm.text`, normalised, less the transcripts of held-out splits."""
    text = Counter(map(normalise, lines))
    for name, rows in splits.items():
        said = Counter(normalise(row.text) for row in rows if text and row.text)
        copied = _copied(said, text, LM_TELLING_WORDS)
        # Further copies of a short sentence came from elsewhere.
        leaked = Counter({s: text[s] if _is_long(s) else min(text[s], said[s]) for s in copied})
        if leaked:
            message = "%d line(s) of lm.text are %s transcripts, and are left out"
            log.warning(message, leaked.total(), name)
            text -= leaked
    return list(text.elements())


def transcripts_not_in(test: Sequence[Utterance], rows: Sequence[Utterance]) -> list[str | None]:
    """None for a row with a test row's id and transcript: it is that call, recognised again."""
    calls = {(row.id, row.text) for row in test}
    return [None if (row.id, row.text) in calls else row.text for row in rows]


def recurring(rows: Sequence[Utterance], others: Sequence[Utterance]) -> list[bool]:
    """Whether each of `rows` is also among `others`."""
    if not (rows and others):
        return [False] * len(rows)
    # One file, given twice.
    if len(rows) == len(others) > 2 and all(map(_are_equal, rows, others, strict=True)):
        return [True] * len(rows)
    marks, their_marks = list(map(_mark, rows)), set(map(_mark, others)) - {None}
    wordings, their_wordings = list(map(_wording, rows)), set(map(_wording, others))
    # A small set can be copied into a large one, or the other way round.
    copied = _copied(set(wordings), their_wordings) | _copied(their_wordings, set(wordings))
    # A typed row can be the transcript of a call. An id of digits may be only a row's number.
    calls = {(row.id, row.text) for row in others if row.source and not row.id.isdigit()}
    return [
        mark in their_marks
        or (wording != "" and wording in copied)
        or (row.source is None and (row.id, row.text) in calls)
        for row, mark, wording in zip(rows, marks, wordings, strict=True)
    ]


def _without(
    rows: list[Utterance], others: list[Utterance], name: str, other_name: str
) -> list[Utterance]:
    found = recurring(rows, others)
    if any(found):
        first = rows[found.index(True)]
        message = "%d %s row(s) are also in the %s set, and are left out of %s, such as %s"
        log.warning(message, sum(found), name, other_name, name, first.origin or first.id)
    return [row for row, recurs in zip(rows, found, strict=True) if not recurs]


def _once_each(rows: list[Utterance], name: str) -> list[Utterance]:
    """A copy would vouch for its original when that is held out, and both would count as proof."""
    wordings = list(map(_wording, rows))
    counts = Counter(wordings)
    copied = _copied(counts, {each for each, count in counts.items() if each and count > 1})
    firsts: dict[Hashable, Utterance] = {}
    for place, (row, wording) in enumerate(zip(rows, wordings, strict=True)):
        identity = (wording, row.speaker) if wording in copied else _mark(row) or place
        firsts.setdefault((identity, row.label, row.context), row)
    if copies := len(rows) - len(firsts):
        log.warning("%d %s row(s) are copies of another, and are left out", copies, name)
    return list(firsts.values())


def _are_equal(first: Utterance, second: Utterance) -> bool:
    fields = attrgetter("label", "text", "context", "nbest", "digest")
    return fields(first) == fields(second)


def _mark(row: Utterance) -> Hashable | None:
    """What only another copy of the same utterance can share with it, if there is any such."""
    if row.digest:
        return row.digest
    scored = []
    for text, *scores in row.nbest or []:
        if given := [score for score in scores if score is not None]:
            scored.append((given[0], text))
    # Services round their confidences, so that a few values recur all day.
    is_exact = any(score != round(score, ROUNDED_DECIMALS) for score, _ in scored)
    if len(scored) >= TOP_HYPOTHESES:  # A copy may have been cut short.
        return _digest(nlargest(TOP_HYPOTHESES, scored))
    return _digest(scored) if is_exact else None


def _digest(scored: Sequence[tuple[float, str]]) -> bytes:
    """A million lists' texts would take gigabytes."""
    return hashlib.blake2b(repr(sorted(set(scored))).encode(), digest_size=16).digest()


def _wording(row: Utterance) -> str:
    """Of a row that has no more than its words to tell it by; otherwise empty."""
    if row.source is None:
        return _normalise(row.text or "")
    if row.nbest and _mark(row) is None:
        return " ".join(sorted({_normalise(hypothesis.text) for hypothesis in row.nbest}))
    return ""


def _copied(
    sentences: Collection[str], source: Collection[str], telling_words: int = LONG_SENTENCE_WORDS
) -> set[str]:
    """Those of `sentences` that are in `source`, and not by chance."""
    common = {each for each in sentences if each in source}
    telling = {each for each in sentences if count_words(each) >= telling_words}
    if len(telling) >= ENOUGH_SENTENCES and len(telling & common) >= COPIED_SHARE * len(telling):
        return common
    return set(filter(_is_long, common))


def _is_long(sentence: str) -> bool:
    return count_words(sentence) >= LONG_SENTENCE_WORDS
