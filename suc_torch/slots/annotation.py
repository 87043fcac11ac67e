"""Finding the words that a row's slots were said in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from suc_torch.data.text import Normaliser, count_words
from suc_torch.data.utterance import Slot
from suc_torch.errors import InputError
from suc_torch.slots.numbers import in_digits, spoken_forms
from suc_torch.slots.values import SlotValues, Span, unspaced

# How alike, from 0 to 100, a value and what was heard in its place must be to count as that value.
MIN_LIKENESS = 60


class Tagged(NamedTuple):
    """A normalised sentence, its slots in order, and their canonical values."""

    words: tuple[str, ...]
    spans: tuple[Span, ...]
    values: tuple[str, ...]

    def text_of(self, span: Span) -> str:
        return " ".join(self.words[span.start : span.stop])

    def frame(self) -> list[str]:
        """Its words, with a token such as `{size}` in the place of each slot."""
        return [*self.filled([placeholder(span.name) for span in self.spans]).words]

    def filled(self, texts: Sequence[str]) -> Tagged:
        """With other words in its slots."""
        words: list[str] = []
        spans, position = [], 0
        for span, text in zip(self.spans, texts, strict=True):
            words += self.words[position : span.start]
            spans.append(Span(span.name, len(words), len(words) + count_words(text)))
            words += text.split(" ")
            position = span.stop
        return Tagged((*words, *self.words[position:]), tuple(spans), self.values)


def placeholder(name: str) -> str:
    return f"{{{name.replace(' ', '_')}}}"


def locate(text: str, slots: Sequence[Slot], listed: SlotValues) -> Tagged:
    """Raises: InputError if the text lacks one of the values."""
    words = tuple(listed.normalise(text).split())
    values = [canonical(slot, listed) for slot in slots]
    choices = [
        _places(words, text, slot, value, listed) for slot, value in zip(slots, values, strict=True)
    ]
    spans = _in_order(choices) or _longest_first(choices, slots)
    pairs = sorted(zip(spans, values, strict=True), key=lambda pair: pair[0].start)
    return Tagged(words, tuple(span for span, _ in pairs), tuple(value for _, value in pairs))


def canonical(slot: Slot, listed: SlotValues) -> str:
    """A row may give a synonym as the value."""
    if slot.value in listed.by_slot.get(slot.name, ()):
        return slot.value
    return listed.look_up(slot.name, listed.normalise(slot.value)) or slot.value


def projected(said: Tagged, heard: str) -> Tagged | None:
    """The slots of a transcript, moved onto a hypothesis. None if that has lost one."""
    words, letters = tuple(heard.split()), "".join(said.words)
    sources = [number for number, word in enumerate(said.words) for _ in word]
    targets = [number for number, word in enumerate(words) for _ in word]
    # For each word that was heard, the word that each of its letters came from.
    origins: list[list[int]] = [[] for _ in words]
    for block in Levenshtein.opcodes(letters, "".join(words)):
        if block.tag in ("equal", "replace"):
            for step in range(block.dest_end - block.dest_start):
                origins[targets[block.dest_start + step]].append(sources[block.src_start + step])
    spans = []
    for span in said.spans:
        inside = [
            number
            for number, origin in enumerate(origins)
            if 2 * sum(span.start <= each < span.stop for each in origin) > len(origin)
        ]
        found = "".join(words[inside[0] : inside[-1] + 1]) if inside else ""
        if fuzz.ratio(found, unspaced(said.text_of(span))) < MIN_LIKENESS:
            return None
        spans.append(Span(span.name, inside[0], inside[-1] + 1))
    return Tagged(words, tuple(spans), said.values)


def _places(
    words: Sequence[str], text: str, slot: Slot, value: str, listed: SlotValues
) -> list[Span]:
    """Where it could be, the likeliest first."""
    forms = spoken_forms(slot.text or slot.value, listed.normalise)
    if not slot.text and (known := listed.by_slot.get(slot.name, {}).get(value)):
        forms += known.said
    wanted, longest = set(map(unspaced, forms)), max(map(len, forms))
    places = []
    for start in range(len(words)):
        joined = ""
        for stop in range(start + 1, len(words) + 1):
            if len(joined := joined + unspaced(words[stop - 1])) > longest:
                break
            if joined in wanted:
                places.append(Span(slot.name, start, stop))
    if slot.start is not None and slot.text and text.startswith(slot.text, slot.start):
        marked = _marked(text, slot, listed.normalise)
        if touching := [e for e in places if e.start < marked.stop and marked.start < e.stop]:
            return touching[:1]
        if marked.start < marked.stop <= len(words):
            return [marked]
    places = places or list(_as_a_number(words, forms[0], slot.name, listed.normalise.language))
    places = places or list(_with_a_stray_word(words, forms[0].split(), slot.name))
    if not places:
        raise _missing(slot)
    return sorted(places, key=lambda place: (place.start - place.stop, place.start))


def _marked(text: str, slot: Slot, normalise: Normaliser) -> Span:
    """The words that a mark touches. It may hold only part of one, as in `[Bob](name)'s`."""
    start = slot.start or 0
    first = start + len(slot.text) - len(slot.text.lstrip())
    before, through = (
        count_words(normalise(text[:end])) for end in (first + 1, start + len(slot.text))
    )
    return Span(slot.name, max(0, before - 1), through)


def _as_a_number(words: Sequence[str], wanted: str, name: str, language: str) -> Iterator[Span]:
    """There are more ways to read a number than `spoken_forms` lists."""

    def digits(text: str) -> str:
        return unspaced(in_digits(text, language)).replace(".", "")

    if any(map(str.isdigit, target := digits(wanted))):
        for start in range(len(words)):
            for stop in range(start + 1, min(len(words), start + len(target) * 2 + 2) + 1):
                if digits(" ".join(words[start:stop])) == target:
                    yield Span(name, start, stop)


def _with_a_stray_word(words: Sequence[str], wanted: list[str], name: str) -> Iterator[Span]:
    """A caller may hesitate within a value: "first uh class"."""
    for start in range(len(words) - len(wanted)):
        run = list(words[start : start + len(wanted) + 1])
        if any(run[:stray] + run[stray + 1 :] == wanted for stray in range(1, len(wanted))):
            yield Span(name, start, start + len(run))


def _in_order(choices: Sequence[Sequence[Span]]) -> list[Span]:
    """Each after the one before; or none, if they cannot be."""
    spans: list[Span] = []
    for places in choices:
        later = [each for each in places if not spans or each.start >= spans[-1].stop]
        if not later:
            return []
        spans.append(later[0])
    return spans


def _longest_first(choices: Sequence[Sequence[Span]], slots: Sequence[Slot]) -> list[Span]:
    """So that "medium" is not found in "medium roast"."""
    spans, taken = dict[int, Span](), set[int]()
    for number in sorted(range(len(slots)), key=lambda n: choices[n][0].start - choices[n][0].stop):
        free = [each for each in choices[number] if taken.isdisjoint(range(each.start, each.stop))]
        if not free:
            slot = slots[number]
            raise InputError(f"the words of {slot.name}={slot.value!r} belong to another slot")
        spans[number] = free[0]
        taken.update(range(free[0].start, free[0].stop))
    return [spans[number] for number in range(len(slots))]


def _missing(slot: Slot) -> InputError:
    return InputError(
        f"its text has neither {slot.text or slot.value!r}, the value of the slot {slot.name}, "
        "nor a synonym of that in data.values"
    )
