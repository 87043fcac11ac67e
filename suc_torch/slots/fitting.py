"""Fitting the tagger, on examples that are changed at random each time they are used."""

import random
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

import torch

from suc_torch.progress import track
from suc_torch.scorers.fitting import rise_and_fall
from suc_torch.slots.annotation import Tagged
from suc_torch.slots.examples import SlotExample
from suc_torch.slots.tagger import Sentence, Tagger
from suc_torch.slots.values import SlotValues, Span

PASSES, MIN_STEPS, MAX_STEPS = 12, 300, 5000
BATCH_SIZE, STEP, MAX_GRADIENT = 32, 0.008, 5.0
BATCHES_SORTED_TOGETHER = 8
# The chance that a hypothesis stands in for its transcript.
HEARD = 0.5
# The chances that a slot gets another value, that its value is unlisted, and that it is made up.
SWAPPED, UNLISTED, MADE_UP = 0.3, 0.12, 0.06
# The chances that any other word is made up, and that one is put before it.
MISHEARD, INSERTED = 0.04, 0.03


def fit_tagger(
    examples: Sequence[SlotExample], values: SlotValues, labels: Sequence[str], seed: int
) -> Tagger:
    names = sorted({span.name for each in examples for span in each.said.spans})
    slots = {label: set[int]() for label in labels}
    for each in examples:
        slots[each.label].update(names.index(span.name) for span in each.said.spans)
    words = {word for each in examples for one in (each.said, *each.heard) for word in one.words}
    torch.manual_seed(seed)
    tagger = Tagger(names, [sorted(each) for each in slots.values()], sorted(words))

    useful = [each for each in examples if slots[each.label] and each.said.words]
    steps = min(MAX_STEPS, max(MIN_STEPS, PASSES * len(useful) // BATCH_SIZE))
    optimizer = torch.optim.Adam(tagger.parameters(), STEP, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: rise_and_fall(n, steps))
    batches = _Augmenter(values, labels, seed).batches(useful)
    for _ in track(range(steps if useful else 0), "Fitting the tagger"):
        optimizer.zero_grad()
        (-tagger(*zip(*next(batches), strict=True)).mean()).backward()
        torch.nn.utils.clip_grad_norm_(tagger.parameters(), MAX_GRADIENT)
        optimizer.step()
        schedule.step()
    optimizer.zero_grad()
    return tagger.eval()


class _Augmenter:
    """Without it, the tagger would learn that only a known value can fill a slot."""

    def __init__(self, values: SlotValues, labels: Sequence[str], seed: int) -> None:
        self.values, self.random = values, random.Random(seed)
        self.numbers = {label: number for number, label in enumerate(labels)}
        self.forms = {
            name: [value.said for value in each.values() if value.said]
            for name, each in values.by_slot.items()
        }

    def batches(
        self, examples: Sequence[SlotExample]
    ) -> Iterator[list[tuple[Sentence, Sequence[Span]]]]:
        """Without end. Sentences of like length go together."""
        size, waiting = BATCH_SIZE * BATCHES_SORTED_TOGETHER, list[SlotExample]()
        while True:
            while len(waiting) < size:
                waiting = self.random.sample(examples, len(examples)) + waiting
            pool = [self._changed(waiting.pop()) for _ in range(size)]
            pool.sort(key=lambda pair: len(pair[0].words))
            for start in self.random.sample(range(0, size, BATCH_SIZE), BATCHES_SORTED_TOGETHER):
                yield pool[start : start + BATCH_SIZE]

    def _changed(self, example: SlotExample) -> tuple[Sentence, Sequence[Span]]:
        is_heard = example.heard and self._chance(HEARD)
        tagged = self.random.choice(example.heard) if is_heard else example.said
        tagged = self._with_noise(tagged.filled([self._value(tagged, s) for s in tagged.spans]))
        hidden = [span for span in tagged.spans if self._chance(UNLISTED)]
        matches = [
            match
            for match in self.values.matches(tagged.words)
            if not any((match.start, match.stop) == (span.start, span.stop) for span in hidden)
        ]
        return Sentence(tagged.words, self.numbers[example.label], matches), tagged.spans

    def _value(self, tagged: Tagged, span: Span) -> str:
        text = tagged.text_of(span)
        if self._chance(SWAPPED):
            text = self.random.choice(self.random.choice(self.forms[span.name]))
        if not self._chance(MADE_UP):
            return text
        words = text.split()
        kept = self.random.randrange(len(words))
        for position in self.random.sample(range(len(words)), len(words) - kept):
            words[position] = self._new_word()
        return " ".join(words)

    def _with_noise(self, tagged: Tagged) -> Tagged:
        inside = {position for span in tagged.spans for position in range(span.start, span.stop)}
        inner = inside - {span.start for span in tagged.spans}
        words, moved = list[str](), []
        for position, word in enumerate(tagged.words):
            if position not in inner and self._chance(INSERTED):
                words.append(self._new_word())
            moved.append(len(words))
            is_misheard = position not in inside and self._chance(MISHEARD)
            words.append(self._new_word() if is_misheard else word)
        while self._chance(2 * INSERTED):
            words.append(self._new_word())
        spans = (Span(name, moved[a], moved[b - 1] + 1) for name, a, b in tagged.spans)
        return Tagged(tuple(words), tuple(spans), tagged.values)

    def _new_word(self) -> str:
        return "".join(self.random.choices(ascii_lowercase, k=6))

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability
