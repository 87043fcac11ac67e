"""Recognised utterances from any source, brought to one form."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.sentences import Sentences, numbered
from suc_torch.data.utterance import NBest, States, Utterance, or_silence
from suc_torch.lm.trie import Indices
from suc_torch.model.ragged import Ragged
from suc_torch.model.scores import ListScores, relative_scores

# Longer ones would let a service's clients fill its memory.
MAX_REMEMBERED_PROMPT = 1000


class CleanList(NamedTuple):
    """At least one hypothesis, no two with the same normalised text.

    Scores are relative to the best, which changes no decision and keeps them exact in float32.

    Attributes:
        texts: Normalised.
        originals: As the recogniser wrote them.
        totals: See `ListScores`, as for `acoustic` and `is_tuned`.
        prompt: The normalised `context`.
        states: See `Utterance`, as for `has_speech`.
        lm_terms: In training, each hypothesis's `lm_terms` by an LM that never saw its utterance,
            to use in place of those by the model's own, which did.
    """

    texts: list[str]
    originals: list[str]
    totals: list[float]
    acoustic: list[float]
    prompt: str
    states: States | None
    has_speech: bool | None = None
    is_tuned: bool = True
    lm_terms: NDArray[np.float64] | None = None

    def is_silent(self, winner: int, has_audio: bool) -> bool:
        """Whether nothing was said, given the winning hypothesis and `Opinions.has_audio`."""
        # The LM can make words of silence, or turn down words that the acoustic expert knows.
        understood = self.texts[winner] or (has_audio and self.has_speech)
        return self.has_speech is False or not understood


class CleanLists(tuple[CleanList, ...]):
    """Lists with what several models need of them, worked out once."""

    @classmethod
    def of(cls, lists: Iterable[CleanList]) -> Self:
        return lists if isinstance(lists, cls) else cls(lists)

    @cached_property
    def ragged(self) -> Ragged:
        return Ragged.of_sizes([len(each.texts) for each in self])

    @cached_property
    def texts(self) -> tuple[Sentences, Indices]:
        """The texts without repeats, and the one that each hypothesis has."""
        texts, numbers = numbered(chain.from_iterable(each.texts for each in self))
        return Sentences(texts), numbers

    @cached_property
    def prompts(self) -> tuple[Sentences, Indices]:
        """The prompts without repeats, and the one that each list has."""
        prompts, numbers = numbered(each.prompt for each in self)
        return Sentences(prompts), numbers

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        return np.fromiter(chain.from_iterable(each.totals for each in self), np.float64)


def clean(
    utterance: Utterance,
    normalise: Callable[[str], str],
    read_scores: Callable[[NBest], ListScores],
    limit: int | None = None,
) -> CleanList:
    """Take the best `limit` readings of the utterance's `nbest`."""
    nbest = or_silence(utterance.nbest)
    totals, acoustic, is_tuned = read_scores(nbest)
    best: dict[str, int] = {}
    for index in sorted(range(len(nbest)), key=totals.__getitem__, reverse=True):
        best.setdefault(normalise(nbest[index].text), index)
        if len(best) == limit:
            break
    kept = best.values()
    return CleanList(
        list(best),
        [nbest[index].text for index in kept],
        relative_scores([totals[index] for index in kept]),
        relative_scores([acoustic[index] for index in kept]) if acoustic else [],
        _normalised_prompt(normalise, utterance.context) if utterance.context else "",
        utterance.states,
        utterance.has_speech,
        is_tuned,
    )


def _normalised_prompt(normalise: Callable[[str], str], prompt: str) -> str:
    is_long = len(prompt) > MAX_REMEMBERED_PROMPT
    return normalise(prompt) if is_long else _remembered_prompt(normalise, prompt)


@lru_cache(maxsize=1024)
def _remembered_prompt(normalise: Callable[[str], str], prompt: str) -> str:
    """A system says the same few things to every caller."""
    return normalise(prompt)
