"""What the slots are learnt from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located, raise_faults
from suc_torch.slots.annotation import Tagged, canonical, locate, projected
from suc_torch.slots.numbers import spoken_forms
from suc_torch.slots.values import SlotValues, Value, unspaced

HYPOTHESES_LEARNT_FROM = 3


class SlotExample(NamedTuple):
    """What a row said, and any of its hypotheses that put the same slots in other words."""

    label: str
    said: Tagged
    heard: tuple[Tagged, ...] = ()

    def heard_as(self, hypotheses: Sequence[str]) -> SlotExample:
        others = (each for each in hypotheses[:HYPOTHESES_LEARNT_FROM] if each)
        found = (projected(self.said, each) for each in others)
        return self._replace(heard=tuple(each for each in found if each and each != self.said))


def read_examples(rows: Sequence[Utterance], listed: SlotValues) -> list[SlotExample | None]:
    """Of each row that has a text and says which slots it has. All faults are raised at once."""
    examples, faults = list[SlotExample | None](), []
    for row in rows:
        examples.append(None)
        if row.text is not None and row.slots is not None:
            try:
                with located(row.origin or row.id):
                    examples[-1] = SlotExample(row.label or "", locate(row.text, row.slots, listed))
            except InputError as fault:
                faults.append(fault)
    raise_faults(faults)
    return examples


def from_hypotheses(row: Utterance, texts: Sequence[str], listed: SlotValues) -> SlotExample | None:
    """For a row with slots but no transcript: the first hypothesis that has them all."""
    for text in texts if row.slots is not None else ():
        with suppress(InputError):
            slots = [slot._replace(start=None) for slot in row.slots or ()]
            return SlotExample(row.label or "", locate(text, slots, listed))
    return None


def with_rows_that_have_none(
    examples: Sequence[SlotExample | None], rows: Sequence[Utterance], values: SlotValues
) -> list[SlotExample | None]:
    """A row that does not say has no slots, unless it holds a value that its class can have."""
    names = slots_of_each_class(rows)

    def without_slots(row: Utterance) -> SlotExample | None:
        words = tuple(values.normalise(row.text or "").split())
        if not words or any(each.name in names[row.label or ""] for each in values.matches(words)):
            return None
        return SlotExample(row.label or "", Tagged(words, (), ()))

    return [
        example if example or row.slots is not None else without_slots(row)
        for example, row in zip(examples, rows, strict=True)
    ]


def slots_of_each_class(rows: Sequence[Utterance]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        names[row.label or ""].update(slot.name for slot in row.slots or ())
    return names


def with_values_of(rows: Sequence[Utterance], listed: SlotValues) -> SlotValues:
    """The listed values, counted, and the rows' other values in their commonest spelling."""
    by_slot = {name: dict(values) for name, values in listed.by_slot.items()}
    given = Counter(
        (slot.name, canonical(slot, listed), slot.text) for row in rows for slot in row.slots or ()
    )
    spellings: dict[tuple[str, str], str] = {}
    for (name, value, text), count in given.most_common():
        if value not in listed.by_slot.get(name, ()):
            value = spellings.setdefault(listed.identity(name, value), value)
        known = by_slot.setdefault(name, {}).get(value, Value())
        forms = [*known.said, *spoken_forms(text or value, listed.normalise)]
        by_slot[name][value] = Value(
            list(dict.fromkeys(filter(None, forms))), [], known.count + count
        )
    return SlotValues(by_slot, listed.normalise)


def with_mishearings(values: SlotValues, examples: Sequence[SlotExample]) -> SlotValues:
    """Adds what was heard for a value, unless those words are a value or were said outside one."""
    frames = {" ".join(each.said.frame()) for each in examples}
    said = {word for frame in frames for word in frame.split()}
    sentences = "\n".join(f" {frame} " for frame in frames)
    found = Counter(
        (heard.text_of(span), value)
        for each in examples
        for heard in (each.said, *each.heard)
        for span, value in zip(heard.spans, heard.values, strict=True)
    )
    forms, taken = defaultdict(list), set()
    for (text, value), _ in found.most_common():
        is_new = not (values.is_known(text) or unspaced(text) in taken)
        if is_new and not (said.issuperset(text.split()) and f" {text} " in sentences):
            forms[value].append(text)
            taken.add(unspaced(text))
    by_slot = {name: copy(each) for name, each in values.by_slot.items()}
    for each in by_slot.values():
        for value in forms.keys() & each.keys():
            each[value] = replace(each[value], misheard=forms[value])
    return SlotValues(by_slot, values.normalise)
