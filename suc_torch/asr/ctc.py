"""CTC models, such as wav2vec2 and Parakeet."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from suc_torch.asr.ctc_network import Frames, batches, run_batch
from suc_torch.asr.transcription import Transcription, pool_states
from suc_torch.data.alphabet import Alphabet, are_pieces
from suc_torch.data.audio import Samples
from suc_torch.data.emissions import Emissions
from suc_torch.precision import mixed_precision

# Attention costs the square of the length, so long recordings are heard a window at a time,
# with a margin on each side that is heard only as context.
WINDOW_SECONDS = 24
MARGIN_SECONDS = 3
LONGEST_UNCUT = WINDOW_SECONDS + 2 * MARGIN_SECONDS
# A word that is cut out tightly is recognised better with silence around it.
MIN_SECONDS = 1.0


class _Window(NamedTuple):
    """`wanted` is the part without the margins, as shares of the whole."""

    samples: Samples
    wanted: tuple[float, float]

    def wanted_of(self, frames: Tensor) -> Tensor:
        first, stop = self.wanted
        return frames[round(first * len(frames)) : round(stop * len(frames))]


def read_alphabet(tokenizer: Any, config: Any, width: int) -> Alphabet | None:
    """None if the checkpoint is no CTC model."""
    names = {column: token for token, column in tokenizer.get_vocab().items()}
    tokens = tuple(names.get(column, "<unused>") for column in range(width))
    delimiter = str(getattr(tokenizer, "word_delimiter_token", None))
    if (blank := config.pad_token_id) is None:
        return None
    if are_pieces(tokens):
        return Alphabet(tokens, blank, delimiter=blank)
    return Alphabet(tokens, blank, tokens.index(delimiter)) if delimiter in tokens else None


def transcribe_ctc(
    recordings: Sequence[Samples], network: Any, extractor: Any, alphabet: Alphabet
) -> Iterator[Transcription]:
    """A recording's result depends on the others by rounding only."""
    cut = [list(_windows(samples, extractor.sampling_rate)) for samples in recordings]
    heard = iter(_transcribe_windows(list(chain.from_iterable(cut)), network, extractor))
    for windows in cut:
        logits, states = map(torch.cat, zip(*(next(heard) for _ in windows), strict=True))
        log_probs = logits.float().log_softmax(dim=-1).numpy(force=True)
        yield Transcription(Emissions(log_probs, alphabet), pool_states(states).numpy(force=True))


def with_silence(samples: Samples, rate: int) -> Samples:
    return np.pad(samples, max(0, round(MIN_SECONDS * rate) - len(samples)) // 2)


def _windows(samples: Samples, rate: int) -> Iterator[_Window]:
    samples, margin = with_silence(samples, rate), MARGIN_SECONDS * rate
    size = len(samples) if len(samples) <= LONGEST_UNCUT * rate else WINDOW_SECONDS * rate
    for start in range(0, len(samples), size):
        first = max(0, start - margin)
        piece = samples[first : start + size + margin]
        yield _Window(piece, ((start - first) / len(piece), (start + size - first) / len(piece)))


def _transcribe_windows(windows: Sequence[_Window], network: Any, extractor: Any) -> list[Frames]:
    @torch.inference_mode()
    def transcribe(places: list[int]) -> list[Frames]:
        with mixed_precision(network.device):
            return run_batch(network, extractor, [windows[place].samples for place in places])

    work = list(batches(network, [len(each.samples) / extractor.sampling_rate for each in windows]))
    on_cpu = network.device.type == "cpu"
    results = _a_core_each(transcribe, work) if on_cpu else map(transcribe, work)
    heard = dict(zip(chain.from_iterable(work), chain.from_iterable(results), strict=True))
    # Each is cut by its own length: after an adapter, there are fewer logits than states.
    return [Frames(*map(window.wanted_of, heard[place])) for place, window in enumerate(windows)]


def _a_core_each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Faster than sharing each matrix product among the cores, if there is an item for each."""
    cores = torch.get_num_threads()
    if not 1 < cores <= len(items):
        return list(map(work, items))
    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(cores)  # Each call also sets the default for new threads.
