"""Cutting a live call into the caller's turns."""

from collections import deque
from typing import NamedTuple

import numpy as np

from suc_torch.asr import voice
from suc_torch.data.audio import Samples, Waveform
from suc_torch.data.codecs import SAMPLE_RATES
from suc_torch.errors import InputError

# All are in seconds. The usual pause that ends a turn, and the range that is allowed.
PAUSE, PAUSES = 0.7, (0.1, 10.0)
LONGEST_TURN = 120.0
FRAME_SECONDS = voice.FRAME / voice.RATE
# A turn's recording has this much before the voice, and after it: enough to find its edges by. It
# starts on one of the call's own frames, so that it is cut as the whole call would be.
LEAD, TAIL = 24 * FRAME_SECONDS, 0.3
# The detector must be sure of this many frames. Clatter and distant voices seldom get as many.
MIN_SURE_FRAMES = 3


class Turn(NamedTuple):
    """Each comes when the caller falls silent, and again with `has_ended` if the silence lasts.

    So it can be classified during the pause.
    """

    speech: Waveform
    has_ended: bool


class TurnFinder:
    """It holds no more than the turn in progress, and ends one that reaches `longest` seconds."""

    def __init__(
        self, sample_rate: int, pause: float = PAUSE, longest: float = LONGEST_TURN
    ) -> None:
        import av  # Slow to import.

        if sample_rate not in SAMPLE_RATES:
            raise InputError(
                f"sample_rate must be from {SAMPLE_RATES[0]:,} to {SAMPLE_RATES[-1]:,}"
            )
        if not PAUSES[0] <= pause <= PAUSES[1]:
            raise InputError(f"pause must be from {PAUSES[0]:g} to {PAUSES[1]:g} seconds")
        self.sample_rate, self.pause, self.longest = int(sample_rate), pause, longest
        self._detector = voice.LiveDetector()
        self._resampler = av.AudioResampler("flt", "mono", voice.RATE)
        self._pieces: deque[Samples] = deque()
        # Counted in samples from the start of the call: those dropped, and those received.
        self._dropped = self._received = self._frames = self._sure_frames = 0
        self._start: float | None = None
        self._last_voice = self._last_end = 0.0
        self._speech: Waveform | None = None

    @property
    def held_bytes(self) -> int:
        return 4 * (self._received - self._dropped) + (
            self._speech.samples.nbytes if self._speech else 0
        )

    def feed(self, samples: Samples) -> list[Turn]:
        if not len(samples):
            return []
        self._keep(samples)
        turns = []
        for probability in self._detector(self._resampled(samples)).tolist():
            self._frames += 1
            turns += self._step(self._frames * FRAME_SECONDS, probability)
        self._forget()
        return turns

    def finish(self) -> list[Turn]:
        """End the turn in progress, if there is one."""
        return [] if self._start is None else self._end(self._received / self.sample_rate)

    def _step(self, now: float, probability: float) -> list[Turn]:
        self._sure_frames += probability >= voice.SURE_PROBABILITY
        if probability >= voice.MIN_PROBABILITY:
            self._last_voice, self._speech = now, None
            if self._start is None:
                self._start = max(self._last_end, now - LEAD)
        if self._start is None:
            return []
        if now - self._last_voice >= self.pause or now - self._start >= self.longest:
            return self._end(now)
        if now - self._last_voice >= TAIL and self._speech is None and self._is_speech:
            self._speech = self._cut(now)
            return [Turn(self._speech, has_ended=False)]
        return []

    @property
    def _is_speech(self) -> bool:
        return self._sure_frames >= MIN_SURE_FRAMES

    def _end(self, now: float) -> list[Turn]:
        turns = [Turn(self._speech or self._cut(now), has_ended=True)] if self._is_speech else []
        self._start, self._speech, self._last_end = None, None, min(now, self._last_voice + TAIL)
        self._sure_frames = 0
        return turns

    def _cut(self, now: float) -> Waveform:
        first, stop = (
            round(each * self.sample_rate) - self._dropped for each in (self._start or 0, now)
        )
        return Waveform(np.concatenate(self._pieces)[max(0, first) : stop].copy(), self.sample_rate)

    def _keep(self, samples: Samples) -> None:
        """Tiny pieces are joined, since each would take more memory than its samples."""
        self._received += len(samples)
        is_tiny = self._pieces and len(self._pieces[-1]) < voice.FRAME
        self._pieces.append(np.append(self._pieces.pop() if is_tiny else samples[:0], samples))

    def _forget(self) -> None:
        needed = self._frames * FRAME_SECONDS - LEAD if self._start is None else self._start
        while self._pieces and self._dropped + len(self._pieces[0]) < needed * self.sample_rate:
            self._dropped += len(self._pieces.popleft())

    def _resampled(self, samples: Samples) -> Samples:
        """Unlike SciPy's, FFmpeg's resampler remembers the end of the last piece."""
        import av

        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
        frame.sample_rate = self.sample_rate
        parts = (each.to_ndarray()[0] for each in self._resampler.resample(frame))
        return np.concatenate([samples[:0], *parts])
