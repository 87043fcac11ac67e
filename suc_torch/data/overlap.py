"""Keeping held-out data out of training.

The same recording, or the same list of scores, never arises twice by chance. Short sentences do:
callers say "yes" and "pay my bill" all day. So those count only if the long ones recur too.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

from suc_torch.data.corpus import Corpus, split_off_dev
from suc_torch.data.text import Normaliser, count_words
from suc_torch.data.utterance import NBest, Utterance
from suc_torch.errors import InputError

log = logging.getLogger(__name__)

LONG_SENTENCE_WORDS = 7
# A set of sentences was copied if this share of its long ones recur, and there are enough to tell.
COPIED_SHARE, ENOUGH_SENTENCES = 0.9, 20

_normalise = Normaliser()


def kept_apart(corpus: Corpus, seed: int) -> Corpus:
    """No row stays in two splits. Dev is split off from training if little or none is left."""
    train, given, test = corpus
    train = without_test_rows(train, test, "training")
    dev = _without(_without(given, test, "dev", "test"), train, "dev", "training")
    if 2 * len(dev) <= len(given):
        train, dev = split_off_dev(train + dev, seed)
        log.info("Holding out %d training rows as the dev set", len(dev))
        dev = _without(dev, train, "dev", "training")
    return Corpus(train, dev, test)


def without_test_rows(rows: list[Utterance], test: list[Utterance], name: str) -> list[Utterance]:
    """`name` is that of the set that `rows` are."""
    kept = _without(rows, test, name, "test")
    if len(kept) < len(rows) and 2 * (count := sum(recurring(test, rows))) > len(test):
        raise InputError(
            f"{count} of the {len(test)} test rows are also in the {name} set, so the test would "
            "mean nothing; give data.test other rows, or leave it out"
        )
    return kept


def without_sentences_of(
    splits: Mapping[str, Sequence[Utterance]], lines: Sequence[str], normalise: Callable[[str], str]
) -> list[str]:
    """The lines of `lm.text`, normalised, less the transcripts of held-out splits."""
    text = Counter(map(normalise, lines))
    for name, rows in splits.items():
        said = Counter(normalise(row.text) for row in rows if text and row.text)
        leaked = Counter(
            # Other copies of a short sentence came from elsewhere.
            {s: text[s] if _is_long(s) else min(text[s], said[s]) for s in _copied(said, text)}
        )
        if leaked:
            message = "%d line(s) of lm.text are %s transcripts, and are left out"
            log.warning(message, leaked.total(), name)
            text -= leaked
    return list(text.elements())


def recurring(rows: Sequence[Utterance], others: Sequence[Utterance]) -> list[bool]:
    """Whether each of `rows` is also among `others`."""
    if not (rows and others):
        return [False] * len(rows)
    marks = {mark for row in others for mark in _marks(row)}
    wordings, theirs = list(map(_wording, rows)), set(map(_wording, others))
    # A small set can be copied into a large one, or the other way round.
    copied = _copied(set(wordings), theirs) | _copied(theirs, set(wordings))
    return [
        not marks.isdisjoint(_marks(row)) or (wording != "" and wording in copied)
        for row, wording in zip(rows, wordings, strict=True)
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


def _marks(row: Utterance) -> list[Hashable]:
    """What only another copy of the same utterance can share with it."""
    marks: list[Hashable] = [row.digest] if row.digest else []
    if row.nbest and _has_telling_scores(row.nbest):
        marks.append(frozenset(row.nbest))
    # The same call, through another recogniser. An id of digits may be only a row's number.
    if row.source is not None and not row.id.isdigit() and _is_long(row.text or ""):
        marks.append((row.id, row.text))
    return marks


def _has_telling_scores(nbest: NBest) -> bool:
    """A confidence of 0.99 is no mark of one utterance, but 0.98765 is, or a list of several."""
    scores = [score for hypothesis in nbest for score in hypothesis[1:] if score is not None]
    return any(score != round(score, 2) for score in scores) or len(scores) > 2


def _wording(row: Utterance) -> str:
    """Of a row that has no more than its words to tell it by; otherwise empty."""
    if row.source is None:
        return _normalise(row.text or "")
    if row.nbest and not _has_telling_scores(row.nbest):
        return " ".join(sorted({_normalise(hypothesis.text) for hypothesis in row.nbest}))
    return ""


def _copied(sentences: Collection[str], source: Collection[str]) -> set[str]:
    """Those of `sentences` that are in `source`, and not by chance."""
    common = {each for each in sentences if each in source}
    long = set(filter(_is_long, sentences))
    if len(long) >= ENOUGH_SENTENCES and len(long & common) >= COPIED_SHARE * len(long):
        return common
    return long & common


def _is_long(sentence: str) -> bool:
    return count_words(sentence) >= LONG_SENTENCE_WORDS
