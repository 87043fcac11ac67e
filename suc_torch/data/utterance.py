"""Utterances and the hypotheses about their words."""

import hashlib
import marshal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.caching import StoredArray
from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.emissions import Emissions
from suc_torch.errors import located


class Hypothesis(NamedTuple):
    """One guess at the words of an utterance. Scores are natural logs; higher is better.

    Attributes:
        score: The recogniser's total, by which it ranked the list.
        am_score: The acoustic part, log P(X|W).
        lm_score: The language model's part, log P(W), unweighted.
        confidence: From 0 to 1, from recognisers that give no scores.
    """

    text: str
    score: float | None = None
    am_score: float | None = None
    lm_score: float | None = None
    confidence: float | None = None


class Slot(NamedTuple):
    """A detail of a request, such as the size of a drink.

    Attributes:
        value: The canonical one.
        text: The words that were said for it, if they are known.
        start: Where they are in a row's text, in characters, if that is known.
    """

    name: str
    value: str
    text: str = ""
    start: int | None = None


class PackedList(Sequence[Hypothesis]):
    """An N-best list in a third of the memory. It is unpacked whenever it is read."""

    __slots__ = ("_length", "_packed")

    def __init__(self, hypotheses: Sequence[Hypothesis]) -> None:
        self._packed, self._length = marshal.dumps(list(map(tuple, hypotheses))), len(hypotheses)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Hypothesis]:
        return map(Hypothesis._make, marshal.loads(self._packed))

    def __getitem__(self, place: Any) -> Any:
        return list(self)[place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


NBest = Sequence[Hypothesis]
States = NDArray[np.float32] | StoredArray


def or_silence(nbest: NBest | None) -> list[Hypothesis]:
    """An empty list means that nothing was said."""
    return list(nbest or [Hypothesis("")])


@dataclass(frozen=True, slots=True)
class Utterance:
    """A row of a manifest.

    It is classified from the first of `nbest`, `emissions`, `audio` and `text` that it has.

    Attributes:
        text: The reference transcript.
        states: A summary of the acoustic model's inner states, once it has heard the recording.
        heard_with: The digest of that model's adapters, or "" if it had none.
        has_speech: By the voice detector. Where that has no verdict, it is whether a letter is
            the likeliest token of any frame; None until then.
        context: Text known before the caller speaks, such as the system's prompt.
        synthetic: Whether the speech is synthetic, which every result then says.
        origin: The file and row, for error messages.
        digest: Its `fingerprint`, if that has been taken.
        slots: None if the row does not say which it has.
        greedy_text: What its emissions spelt without an LM, once they have been decoded.
        open_labels: The only classes that it may be given; None for all.
    """

    id: str
    label: str | None = None
    text: str | None = None
    audio: Audio | None = None
    emissions: Emissions | None = None
    nbest: NBest | None = None
    states: States | None = field(default=None, compare=False)
    has_speech: bool | None = None
    context: str | None = None
    speaker: str | None = None
    synthetic: bool = False
    origin: str = ""
    digest: str = ""
    heard_with: str | None = None
    slots: tuple[Slot, ...] | None = None
    greedy_text: str | None = None
    open_labels: tuple[str, ...] | None = None

    @property
    def source(self) -> NBest | Emissions | Audio | None:
        """What is known of the speech, at its latest stage; None if there is only text."""
        return self.nbest if self.nbest is not None else self.emissions or self.audio

    @property
    def first_guess(self) -> str:
        """The recogniser's best hypothesis, or what the emissions spell without an LM."""
        if self.nbest:
            return self.nbest[0].text
        return self.emissions.greedy_text() if self.emissions else ""

    def packed(self) -> Utterance:
        return (
            replace(self, nbest=PackedList(self.nbest))
            if self.nbest and isinstance(self.nbest, list)
            else self
        )

    def waveform(self) -> Waveform:
        assert self.audio is not None
        with located(self.origin):
            return self.audio.load()

    def fingerprint(self) -> str:
        """A digest of the recording or the emissions, which are read and checked for it."""
        source = self.source
        if self.digest or not isinstance(source, Audio | Emissions):
            return self.digest
        with located(self.origin):
            values, rate = source.load() if isinstance(source, Audio) else (source.load(), 0)
        return f"{rate} {hashlib.sha256(values.tobytes()).hexdigest()}"
