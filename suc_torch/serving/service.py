"""Sending each request down the lanes that suit its cost, so that cheap ones never wait long.

Cost is counted in seconds of speech.
"""

import math
from collections.abc import Callable, Sequence, Sized
from typing import NamedTuple

from suc_torch.data.codecs import TooLongError
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.model.explanation import Answer, answers
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.serving.bodies import Body, Query
from suc_torch.serving.lanes import Lane
from suc_torch.serving.threads import Threads

SHORT_SECONDS = 6.0
# Text up to this size is parsed sooner than it is handed to a thread.
TINY_BODY_BYTES = 2**14
SHORT_BODY_BYTES = 2**21
CHARACTERS_PER_SECOND = 10_000
CHARACTERS_PER_HYPOTHESIS = 20
BYTES_PER_CHARACTER = 16  # At most, with the objects that hold the hypotheses.
# A shorter recording is padded, and one at a higher rate takes longer to resample.
MIN_RECORDING_COST = 1.0
SAMPLES_PER_SECOND = 48_000


class _LaneSettings(NamedTuple):
    name: str
    max_cost: float
    places: int
    batch_cost: float


MODEL_LANES = (
    _LaneSettings("lists", max_cost=0.9, places=128, batch_cost=2),  # Below that of any recording.
    _LaneSettings("short", max_cost=SHORT_SECONDS, places=128, batch_cost=20),
    _LaneSettings("medium", max_cost=30, places=64, batch_cost=30),
    _LaneSettings("long", max_cost=math.inf, places=32, batch_cost=0),
)
SHORT_READER_PLACES = 128
LONG_READER_PLACES = 64


class Service:
    """Reads bodies and runs the model. As in a `Lane`, an `InputError` can be a result."""

    def __init__(self, load: Callable[[], Model | Rescorer], max_seconds: float) -> None:
        model_threads, reader_threads = Threads(), Threads()
        self.model = model_threads.start(load).result()
        self.max_seconds = max_seconds
        model_threads.start(self._warm_up).result()
        self._short_reader = self._reader(SHORT_SECONDS, reader_threads, SHORT_READER_PLACES)
        self._long_reader = self._reader(max_seconds, reader_threads, LONG_READER_PLACES)
        # Helpers would only take the cores from the event loop and from the other lanes.
        list_threads = Threads(cores=1) if _lists_are_light(self.model) else model_threads
        self._lanes: dict[float, Lane[Query, Answer]] = {}
        for _, max_cost, places, batch_cost in MODEL_LANES:
            threads = list_threads if max_cost < MIN_RECORDING_COST else model_threads
            self._lanes[max_cost] = Lane(self._predict_all, threads, places, batch_cost)

    async def read(self, body: Body) -> Query | InputError:
        """Many formats show their length only when decoded, so each is first tried as short."""
        size = len(body.content)
        if size <= TINY_BODY_BYTES and body.is_text():
            return self._read(body, self.max_seconds)
        if size <= SHORT_BODY_BYTES:
            result = await self._short_reader.answer(body, cost=size + 1, size=size)
            if not isinstance(result, TooLongError):
                return result
        return await self._long_reader.answer(body, cost=size + 1, size=size)

    async def predict(self, query: Query) -> Answer | InputError:
        cost, size = _cost_and_size(query.utterance)
        lane = next(lane for max_cost, lane in self._lanes.items() if cost <= max_cost)
        return await lane.answer(query, cost, size)

    def waiting(self) -> dict[str, int]:
        """The requests in each lane."""
        names = (*(each.name for each in MODEL_LANES), "read_short", "read_long")
        lanes: list[Sized] = [*self._lanes.values(), self._short_reader, self._long_reader]
        return dict(zip(names, map(len, lanes), strict=True))

    def _reader(self, seconds: float, threads: Threads, places: int) -> Lane[Body, Query]:
        limit = min(seconds, self.max_seconds)
        return Lane(lambda bodies: [self._read(body, limit) for body in bodies], threads, places)

    def _read(self, body: Body, max_seconds: float) -> Query:
        return body.read(max_seconds, lists_only=isinstance(self.model, Rescorer))

    def _predict_all(self, queries: Sequence[Query]) -> list[Answer]:
        utterances = [each.utterance for each in queries]
        if isinstance(self.model, Model) and any(each.audio for each in utterances):
            self.model.prepare_to_listen()
        return answers(self.model, utterances, [each.explain for each in queries])

    def _warm_up(self) -> None:
        """Load and compile what a list needs, and a recording if the model was trained on any."""
        self.model.predict(nbest=["ready"])
        if isinstance(self.model, Model) and self.model.recogniser.acoustic_model.pinned_revision:
            self.model.prepare_to_listen()


def _lists_are_light(model: Model | Rescorer) -> bool:
    """Whether it is a classifier that runs no pretrained network on text."""
    if not isinstance(model, Model):
        return False
    return not any(each.runs_pretrained for each in model.discriminant.by_name.values())


def _cost_and_size(utterance: Utterance) -> tuple[float, int]:
    texts = [utterance.context, utterance.text, *(each.text for each in utterance.nbest or ())]
    texts += utterance.open_labels or ()
    characters = sum(len(text or "") + CHARACTERS_PER_HYPOTHESIS for text in texts)
    cost, size = characters / CHARACTERS_PER_SECOND, characters * BYTES_PER_CHARACTER
    if utterance.audio is None:
        return cost, size
    samples, rate = utterance.waveform()
    seconds = len(samples) / min(rate, SAMPLES_PER_SECOND)
    return max(cost, seconds, MIN_RECORDING_COST), size + samples.nbytes
