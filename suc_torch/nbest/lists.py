"""Recognised utterances from any source, brought to one form."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.bags import Bags, Indices
from suc_torch.data.sentences import Sentences, numbered
from suc_torch.data.utterance import NBest, States, Utterance, or_silence
from suc_torch.nbest.gathering import PerHypothesis, PerList
from suc_torch.nbest.ragged import Ragged
from suc_torch.nbest.scores import ListScores, relative_scores

# Longer ones would let a service's clients fill its memory.
MAX_REMEMBERED_PROMPT = 1000
# The kinds of list, each of which has weights of its own in D: those with acoustic scores, those
# with totals of the kind that training had, and those with other totals.
ACOUSTIC, TUNED, FACE_VALUE = LIST_KINDS = range(3)


class NBestList(NamedTuple):
    """At least one hypothesis, no two with the same normalised text.

    Scores are relative to the best, which changes no decision and keeps them exact in float32.

    Attributes:
        texts: Normalised.
        originals: As the recogniser wrote them.
        totals: See `ListScores`, as for `acoustic` and `is_tuned`.
        prompt: The normalised `context`.
        states: See `Utterance`, as for `has_speech`, `greedy_text` and `open_labels`.
        held_out_lm: In training, each hypothesis's log-probability and its letters in unknown
            words, by an LM that never saw the utterance. The model's own LM did.
    """

    texts: list[str]
    originals: list[str]
    totals: list[float]
    acoustic: list[float]
    prompt: str
    states: States | None
    has_speech: bool | None = None
    is_tuned: bool = True
    greedy_text: str | None = None
    open_labels: tuple[str, ...] | None = None
    held_out_lm: NDArray[np.float64] | None = None

    @classmethod
    def of_text(cls, text: str, prompt: str = "") -> Self:
        return cls([text], [text], [0.0], [], prompt, None)

    @property
    def kind(self) -> int:
        if self.acoustic:
            return ACOUSTIC
        return TUNED if self.is_tuned else FACE_VALUE


class NBestLists(tuple[NBestList, ...]):
    """Lists with what several models need of them, worked out once."""

    @classmethod
    def of(cls, lists: Iterable[NBestList]) -> Self:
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

    @cached_property
    def kinds(self) -> Indices:
        return np.array([each.kind for each in self], np.int64)

    def beliefs(self, sharpness: float) -> NDArray[np.float64]:
        """Each hypothesis's probability, as a share of that of the best in its list.

        Args:
            sharpness: The scale of the kind of scores that training had.
        """
        scales = np.array([sharpness if each.is_tuned else 1.0 for each in self])
        return np.exp(scales.repeat(self.ragged.sizes) * self.totals)

    def held_out_lm(self, column: int) -> PerHypothesis | None:
        """One of the two columns of `NBestList.held_out_lm`, if these are training lists."""
        known = [each.held_out_lm[:, column] for each in self if each.held_out_lm is not None]
        return PerHypothesis(np.concatenate(known).astype(np.float32)) if known else None

    def per_text(self, measure: Callable[[Sentences], Any]) -> PerHypothesis:
        """`measure` gives numbers or a bag for each text. Scorers that share it share the work."""
        return PerHypothesis(self._measured(measure, self.texts[0]), self.texts[1])

    def per_prompt(self, measure: Callable[[Sentences], Any]) -> PerList:
        return PerList(self._measured(measure, self.prompts[0]), self.prompts[1])

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is kept for as long as these lists are."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    def _measured(self, measure: Callable[[Sentences], Any], texts: Sentences) -> Any:
        # With no text, an array would lack its width. No hypothesis refers to the stand-in.
        values = self.once((measure, id(texts)), lambda: measure(texts or Sentences([""])))
        return values if isinstance(values, Bags) else np.asarray(values, np.float32)

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}


def prepare_list(
    utterance: Utterance,
    normalise: Callable[[str], str],
    read_scores: Callable[[NBest], ListScores],
    limit: int | None = None,
) -> NBestList:
    """Take the best `limit` readings of the utterance's `nbest`."""
    nbest = or_silence(utterance.nbest)
    totals, acoustic, is_tuned = read_scores(nbest)
    best: dict[str, int] = {}
    for index in sorted(range(len(nbest)), key=totals.__getitem__, reverse=True):
        best.setdefault(normalise(nbest[index].text), index)
        if len(best) == limit:
            break
    kept = best.values()
    return NBestList(
        list(best),
        [nbest[index].text for index in kept],
        relative_scores([totals[index] for index in kept]),
        relative_scores([acoustic[index] for index in kept]) if acoustic else [],
        _normalised_prompt(normalise, utterance.context) if utterance.context else "",
        utterance.states,
        utterance.has_speech,
        is_tuned,
        utterance.greedy_text,
        utterance.open_labels,
    )


def _normalised_prompt(normalise: Callable[[str], str], prompt: str) -> str:
    is_long = len(prompt) > MAX_REMEMBERED_PROMPT
    return normalise(prompt) if is_long else _remembered_prompt(normalise, prompt)


@lru_cache(maxsize=1024)
def _remembered_prompt(normalise: Callable[[str], str], prompt: str) -> str:
    """A system says the same few things to every caller."""
    return normalise(prompt)
