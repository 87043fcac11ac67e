"""From the hypotheses of a list to its slots."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from suc_torch.data.utterance import Slot
from suc_torch.lm.ngram import NgramLM
from suc_torch.slots.annotation import Tagged
from suc_torch.slots.examples import SlotExample
from suc_torch.slots.numbers import number_runs
from suc_torch.slots.tagger import Sentence, Tagger
from suc_torch.slots.values import SlotValues, Span

FRAME_ORDER = 4
# Words of one hypothesis. Each is compared with the words of every value.
MAX_RESPELT = 12
# The log-probability of each word of a value that is not known.
UNKNOWN_WORD = -6.0
# What is measured of a reading.
FEATURES = ("tagging", "frame", "values", "words", "slots", "novelty", "repeats")


class FilledSlot(TypedDict):
    """`value` is the canonical one, and `text` the words that were heard."""

    name: str
    value: str
    text: str


class Reading(NamedTuple):
    """The slots of one hypothesis, and its FEATURES."""

    slots: tuple[Slot, ...]
    features: tuple[float, ...]

    def filled_slots(self) -> list[FilledSlot]:
        return [FilledSlot(name=each.name, value=each.value, text=each.text) for each in self.slots]


@dataclass(frozen=True, eq=False)
class SlotFiller:
    """It runs on the CPU.

    Attributes:
        frames: An LM of the examples, with a token such as `{size}` in the place of each slot.
        repeatable: The slots that an example has more than once.
    """

    tagger: Tagger
    values: SlotValues
    frames: NgramLM
    repeatable: list[str]

    @classmethod
    def of(cls, tagger: Tagger, values: SlotValues, examples: Sequence[SlotExample]) -> SlotFiller:
        frames = [" ".join(each.said.frame()) for each in examples]
        counts = (Counter(span.name for span in each.said.spans) for each in examples)
        repeatable = {name for each in counts for name, count in each.items() if count > 1}
        return cls(
            tagger, values, NgramLM.estimate(frames or [""], FRAME_ORDER), sorted(repeatable)
        )

    def read(self, lists: Sequence[Sequence[str]], labels: Sequence[int]) -> list[list[Reading]]:
        """Of each normalised hypothesis of each list, given that list's class."""
        pairs = [
            [(text, label) for text in texts] for texts, label in zip(lists, labels, strict=True)
        ]
        distinct = list(dict.fromkeys(pair for each in pairs for pair in each))
        sentences = [
            Sentence(words := text.split(), label, list(self.values.matches(words)))
            for text, label in distinct
        ]
        results = self.tagger.tag(sentences)
        tagged = [
            Tagged(tuple(sentence.words), self._with_whole_numbers(sentence.words, spans), ())
            for sentence, (spans, _) in zip(sentences, results, strict=True)
        ]
        frames = self.frames.score([" ".join(each.frame()) for each in tagged]).tolist()
        readings = {
            pair: self._reading(each, tagging, frame)
            for pair, each, (_, tagging), frame in zip(
                distinct, tagged, results, frames, strict=True
            )
        }
        return [[readings[pair] for pair in each] for each in pairs]

    def _reading(self, tagged: Tagged, tagging: float, frame: float) -> Reading:
        slots, of_values, novelty, spare = [], 0.0, 0.0, MAX_RESPELT
        for span in tagged.spans:
            text = tagged.text_of(span)
            value = self.values.look_up(span.name, text)
            if value is None and span.stop - span.start <= spare:
                value, spare = self._respelt(span.name, text), spare - (span.stop - span.start)
            slots.append(Slot(span.name, value or self.values.written(span.name, text), text))
            if value is None:
                of_values += UNKNOWN_WORD * (span.stop - span.start)
                novelty += self.values.log_novelty(span.name)
            else:
                of_values += self.values.log_probability(span.name, value)
        single = [span.name for span in tagged.spans if span.name not in self.repeatable]
        repeats = len(single) - len(set(single))
        features = tagging, frame, of_values, len(tagged.words), len(slots), novelty, repeats
        return Reading(tuple(slots), features)

    def _respelt(self, name: str, text: str) -> str | None:
        known = self.tagger.word_numbers
        words = (word if word in known else self.values.respelt(word) for word in text.split())
        return self.values.look_up(name, " ".join(words))

    def _with_whole_numbers(self, words: Sequence[str], spans: Sequence[Span]) -> tuple[Span, ...]:
        """The tagger may know 200 and 50, and so cut "two hundred and fifty" in two."""
        runs = number_runs(words, self.values.normalise.language) if spans else ()
        around = {position: run for run in runs for position in range(*run)}
        whole: list[Span] = []
        for name, start, stop in spans:
            start, stop = around.get(start, (start,))[0], around.get(stop - 1, (stop,))[-1]
            if whole and start < whole[-1].stop:
                whole[-1] = whole[-1]._replace(stop=stop)
            else:
                is_free = start > (whole[-1].stop if whole else 0)
                has_sign = is_free and start in around and words[start - 1] == "minus"
                whole.append(Span(name, start - has_sign, stop))
        return tuple(whole)


def best_supported(readings: Sequence[Reading], beliefs: Sequence[float]) -> int:
    """The reading with the fewest slot errors to be expected. Hypotheses pool their support."""
    pairs = [{(slot.name, slot.value) for slot in each.slots} for each in readings]
    support: dict[tuple[str, str], float] = {}
    for own, belief in zip(pairs, beliefs, strict=True):
        for pair in own:
            support[pair] = support.get(pair, 0.0) + belief
    gains = [sum(support[pair] - 0.5 for pair in sorted(own)) for own in pairs]
    return max(range(len(readings)), key=lambda number: (gains[number], beliefs[number]))
