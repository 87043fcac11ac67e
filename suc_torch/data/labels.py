"""Labels as people type them: one class may be `billing`, `Billing` and `billing.`."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from suc_torch.data.corpus import Corpus
from suc_torch.data.utterance import Slot, Utterance
from suc_torch.errors import InputError

log = logging.getLogger(__name__)

# The default, which most corpora do not have.
USUAL_OUT_OF_SCOPE_LABEL = "out_of_scope"
SPELLINGS_SHOWN = 10
# Other marks can tell classes apart, as in C and C#, or 1 and -1.
_BETWEEN_WORDS = re.compile(r"(?<=[^ _-])[_-](?=[^ _-])")
_BEFORE_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_INVISIBLE = re.compile(r"[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_CLOSING_MARKS = re.compile(r"(?<=\w) ?[.,;:!]+$")


def with_one_spelling(corpus: Corpus) -> Corpus:
    """Name each class, and each slot, by its commonest spelling."""
    classes = _commonest_spellings(row.label for row in corpus.utterances if row.label)
    slots = _commonest_spellings(slot.name for row in corpus.utterances for slot in row.slots or ())
    return corpus.map(lambda rows: with_slots_respelt(respelt(rows, classes), slots))


def _commonest_spellings(names: Iterable[str]) -> list[str]:
    return list({_bare(name): name for name, _ in reversed(Counter(names).most_common())}.values())


def with_slots_respelt(rows: list[Utterance], names: Sequence[str]) -> list[Utterance]:
    """Give each slot's name the spelling that it has among `names`."""
    others = {slot.name for row in rows for slot in row.slots or ()}.difference(names)
    if not (changes := spellings_among(others, names)):
        return rows

    def respell(slots: Sequence[Slot]) -> tuple[Slot, ...]:
        return tuple(slot._replace(name=changes.get(slot.name, slot.name)) for slot in slots)

    return [replace(row, slots=respell(row.slots)) if row.slots else row for row in rows]


def respelt(rows: Sequence[Utterance], classes: Sequence[str]) -> list[Utterance]:
    """Give each label the spelling that it has among `classes`."""
    others = sorted({row.label for row in rows if row.label}.difference(classes))
    changes = spellings_among(others, classes)
    if changes:
        shown = [f"{old!r} as {new!r}" for old, new in changes.items()][:SPELLINGS_SHOWN]
        more = ", and so on" * (len(changes) > SPELLINGS_SHOWN)
        log.warning("Some labels differ only in spelling. Reading %s%s", ", ".join(shown), more)
    return [replace(row, label=changes[row.label]) if row.label in changes else row for row in rows]


def spellings_among(labels: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """For each label, the class that is spelt alike, if any is."""
    spellings = {_bare(name): name for name in classes}
    return {label: spellings[_bare(label)] for label in labels if _bare(label) in spellings}


def class_named(label: str, classes: Iterable[str]) -> str | None:
    return spellings_among([label], classes).get(label)


def in_words(label: str) -> str:
    """`lost_card` and `LostCard` are both `lost card`."""
    return _bare(_BEFORE_CAPITAL.sub(" ", label))


def check_some_are_known(rows: Sequence[Utterance], classes: Iterable[str], split: str) -> None:
    known = sorted(classes)
    if rows and {row.label for row in rows}.isdisjoint(known):
        raise InputError(
            f"no label of the {split} set is one of the model's classes: it has labels such as "
            f"{rows[0].label!r}, and the model has {', '.join(map(repr, known[:3]))}"
            + ", ..."
            * (len(known) > 3)
        )


def _bare(label: str) -> str:
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", label)).casefold()
    return _CLOSING_MARKS.sub("", _BETWEEN_WORDS.sub(" ", plain))
