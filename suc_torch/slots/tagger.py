"""P(tags | words, class): a recurrent network under a CRF."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from suc_torch.data.bags import Bags
from suc_torch.slots.crf import CRF, FORBIDDEN, OUTSIDE
from suc_torch.slots.values import Span

WIDTH, STATE = 96, 96
SPELLING_BUCKETS = 2048
DROPOUT = 0.25
# What a known value adds, at first, to the tags of its slot.
MATCH_BONUS = 1.0
WORDS_AT_ONCE = 4096


class Sentence(NamedTuple):
    """`label` is its class's number, and `matches` are where it has known values."""

    words: Sequence[str]
    label: int
    matches: Sequence[Span]


class Tagger(nn.Module):
    """A word is the sum of vectors for itself, its spelling, the values it is in and the class.

    Args:
        names: Of the slots.
        slots_by_class: The numbers of those that each class can have.
    """

    closed: Tensor

    def __init__(
        self, names: list[str], slots_by_class: list[list[int]], vocabulary: list[str]
    ) -> None:
        super().__init__()
        self.names, self.slots_by_class, self.vocabulary = names, slots_by_class, vocabulary
        self.word_numbers = {word: SPELLING_BUCKETS + n for n, word in enumerate(vocabulary)}
        self._first_tags = {name: 2 * number + 1 for number, name in enumerate(names)}
        tags = 1 + 2 * len(names)
        self.words = nn.Parameter(0.1 * torch.randn(SPELLING_BUCKETS + len(vocabulary), WIDTH))
        self.matches = nn.Linear(tags, WIDTH)
        self.classes = nn.Parameter(torch.zeros(len(slots_by_class), WIDTH))
        self.readers = nn.ModuleList(nn.LSTM(WIDTH, STATE, batch_first=True) for _ in range(2))
        self.output = nn.Linear(2 * STATE + WIDTH, tags)
        self.match_bonus = nn.Parameter(torch.tensor(MATCH_BONUS))
        self.crf = CRF(len(names))
        closed = torch.ones(len(slots_by_class), tags, dtype=torch.bool)
        for row, slots in zip(closed, slots_by_class, strict=True):
            row[[OUTSIDE, *(2 * slot + step for slot in slots for step in (1, 2))]] = False
        self.register_buffer("closed", closed, persistent=False)

    def forward(self, sentences: Sequence[Sentence], spans: Sequence[Sequence[Span]]) -> Tensor:
        """Returns: (sentences,) The log-probability of those slots."""
        emissions, is_word = self._emissions(sentences)
        tags = torch.zeros(is_word.shape, dtype=torch.int64)
        rows, columns, values = self._cells(spans)
        tags[rows, columns] = values
        return self.crf.log_probability(emissions, is_word, tags)

    @torch.inference_mode()
    def tag(self, sentences: Sequence[Sentence]) -> list[tuple[list[Span], float]]:
        """The best slots of each, and their log-probability."""
        results: list[tuple[list[Span], float]] = [([], 0.0)] * len(sentences)
        wanted = [n for n, s in enumerate(sentences) if s.words and self.slots_by_class[s.label]]
        wanted.sort(key=lambda number: -len(sentences[number].words))
        start = 0
        while start < len(wanted):
            count = max(1, WORDS_AT_ONCE // len(sentences[wanted[start]].words))
            group, start = wanted[start : start + count], start + count
            emissions, is_word = self._emissions([sentences[number] for number in group])
            tags = self.crf.best_tags(emissions, is_word)
            scores = self.crf.log_probability(emissions, is_word, tags)
            for number, row, score in zip(group, tags.tolist(), scores.tolist(), strict=True):
                results[number] = self._spans(row), score
        return results

    def _emissions(self, sentences: Sequence[Sentence]) -> tuple[Tensor, Tensor]:
        lengths = [len(each.words) for each in sentences]
        labels = torch.tensor([each.label for each in sentences])
        features = [list(self._features(word)) for each in sentences for word in each.words]
        vectors = Bags.in_order(features).tensors().sum(self.words)
        inputs = pad_sequence(list(vectors.split(lengths)), batch_first=True)
        matches = torch.zeros(*inputs.shape[:2], self.output.out_features)
        matches[self._cells([each.matches for each in sentences])] = 1
        inputs = self._dropped(inputs + self.matches(matches) + self.classes[labels, None])

        positions, ends = torch.arange(inputs.shape[1]), torch.tensor(lengths)[:, None]
        # Reversing each sentence within its length is much faster than packing them.
        mirror = torch.arange(len(lengths))[:, None], (ends - 1 - positions) % len(positions)
        onwards, backwards = self.readers[0](inputs)[0], self.readers[1](inputs[mirror])[0][mirror]
        states = self._dropped(torch.cat([onwards, backwards], dim=2))
        emissions = self.output(torch.cat([states, inputs], dim=2)) + self.match_bonus * matches
        return emissions.masked_fill(self.closed[labels, None], FORBIDDEN), positions < ends

    def _features(self, word: str) -> Iterator[int]:
        if word in self.word_numbers:
            yield self.word_numbers[word]
        for part in (f"{word[:3]}-", f"-{word[-2:]}", f"-{word[-4:]}"):
            yield crc32(part.encode()) % SPELLING_BUCKETS

    def _dropped(self, values: Tensor) -> Tensor:
        return nn.functional.dropout(values, DROPOUT, self.training)

    def _cells(self, spans: Sequence[Sequence[Span]]) -> tuple[Tensor, ...]:
        """The sentence, the position and the tag of each word in them."""
        cells = [
            (row, position, self._first_tags[name] + (position > start))
            for row, each in enumerate(spans)
            for name, start, stop in each
            if name in self._first_tags
            for position in range(start, stop)
        ]
        return torch.tensor(cells, dtype=torch.int64).view(-1, 3).unbind(dim=1)

    def _spans(self, tags: Sequence[int]) -> list[Span]:
        spans = []
        for position, tag in enumerate(tags):
            if tag % 2:
                spans.append(Span(self.names[tag // 2], position, position + 1))
            elif tag != OUTSIDE:
                spans[-1] = spans[-1]._replace(stop=position + 1)
        return spans
