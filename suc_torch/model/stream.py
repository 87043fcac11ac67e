"""Classifying each turn of a live call."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from suc_torch.asr.turns import Turn, TurnFinder
from suc_torch.data.audio import Waveform
from suc_torch.data.requests import make_request
from suc_torch.data.samples import piece_in_unit_range
from suc_torch.data.utterance import Utterance
from suc_torch.model.prediction import Prediction


class _Cancellable(Protocol):
    def cancel(self) -> bool: ...


class HeadStart[Job: _Cancellable]:
    """Begins on a turn as soon as its pause does, and drops that work if anything then changes."""

    def __init__(self, begin: Callable[[Utterance], Job]) -> None:
        self._begin = begin
        self._last: tuple[Waveform, tuple[Any, ...], Job] | None = None

    def take(self, turn: Turn, context: Any, labels: Any) -> Job | None:
        """Returns the job whose result is the answer, once the turn has ended."""
        request = make_request(*turn.speech, context=context, labels=labels)
        dialogue = request.context, request.open_labels
        if self._last and self._last[0] is turn.speech and self._last[1] == dialogue:
            job = self._last[2]
        else:
            self.drop()
            job = self._begin(request)
        self._last = None if turn.has_ended else (turn.speech, dialogue, job)
        return job if turn.has_ended else None

    def drop(self) -> None:
        if self._last:
            self._last[2].cancel()
        self._last = None


class Stream:
    """One call. `Model.stream` makes it.

    Attributes:
        context: As for `Model.predict`, like `labels`. A turn gets those that are set as it ends.
    """

    def __init__(
        self,
        predict: Callable[[Utterance], Prediction],
        turns: TurnFinder,
        context: str | None,
        labels: Sequence[str] | None,
    ) -> None:
        self.context, self.labels = context, labels
        self._turns, self._answers = turns, deque[Future[Prediction]]()
        worker = ThreadPoolExecutor(1)
        self._head_start = HeadStart(lambda request: worker.submit(predict, request))

    def feed(self, samples: Any) -> Prediction | None:
        """Take the next samples: floats from -1 to 1, or int16.

        Returns:
            None until a turn has ended. If these samples end several, the next calls return them.
        """
        return self._answer(self._turns.feed(piece_in_unit_range(samples)))

    def finish(self) -> Prediction | None:
        """End the turn in progress. Returns None when no answer is left. The call can go on."""
        return self._answer(self._turns.finish())

    def _answer(self, turns: Sequence[Turn]) -> Prediction | None:
        jobs = (self._head_start.take(turn, self.context, self.labels) for turn in turns)
        self._answers.extend(job for job in jobs if job)
        return self._answers.popleft().result() if self._answers else None
