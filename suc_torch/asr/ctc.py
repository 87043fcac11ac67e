"""CTC models, such as wav2vec2 and Parakeet."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.rnn import pad_sequence

from suc_torch.asr.transcription import Transcription, middle_states, pool_states
from suc_torch.data.alphabet import Alphabet, are_pieces
from suc_torch.data.emissions import Emissions
from suc_torch.precision import halve_weights, mixed_precision

# Attention costs the square of the length, so long recordings are heard a window at a time,
# with a margin on each side that is heard only as context.
WINDOW_SECONDS = 24
MARGIN_SECONDS = 3
# A word that is cut out tightly is recognised better with silence around it.
MIN_SECONDS = 1.0
# By kind of device, with padding. A CPU gains more from giving each core a window of its own.
BATCH_SECONDS = {"cuda": 240}
# In these, a mask hides padding from everything after the first convolutions.
MASKABLE = ("wav2vec2", "hubert", "wavlm")

Samples = NDArray[np.float32]

_lengths: ContextVar[Sequence[int]] = ContextVar("lengths")


class _Window(NamedTuple):
    """`wanted` is the part without the margins, as shares of the whole."""

    samples: Samples
    wanted: tuple[float, float]

    def wanted_of(self, frames: Tensor) -> Tensor:
        first, stop = self.wanted
        return frames[round(first * len(frames)) : round(stop * len(frames))]


class _Frames(NamedTuple):
    logits: Tensor
    states: Tensor


class _EachAlone(nn.Module):
    """Runs the first convolutions without padding, which their group norm would take for sound."""

    def __init__(self, convolutions: nn.Module) -> None:
        super().__init__()
        self.convolutions = convolutions

    def forward(self, padded: Tensor) -> Tensor:
        rows = zip(padded, _lengths.get(), strict=True)
        frames = [self.convolutions(row[None, :length])[0].T for row, length in rows]
        return pad_sequence(frames, batch_first=True).transpose(1, 2)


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


def prepare_ctc(network: Any) -> None:
    """Make a network ready for `transcribe_ctc`."""
    for module in list(network.modules()):
        if parametrize.is_parametrized(module, "weight"):  # It would be worked out at every call.
            parametrize.remove_parametrizations(module, "weight")
    halve_weights(network)
    if _is_maskable(network):
        network.base_model.feature_extractor = _EachAlone(network.base_model.feature_extractor)


def transcribe_ctc(
    recordings: Sequence[Samples], network: Any, extractor: Any, alphabet: Alphabet
) -> Iterator[Transcription]:
    """A recording's result depends on the others by rounding only, and on a CPU not at all."""
    cut = [list(_windows(samples, extractor.sampling_rate)) for samples in recordings]
    heard = iter(
        _transcribe_windows([window for each in cut for window in each], network, extractor)
    )
    for windows in cut:
        logits, states = map(torch.cat, zip(*(next(heard) for _ in windows), strict=True))
        log_probs = logits.float().log_softmax(dim=-1).numpy(force=True)
        yield Transcription(Emissions(log_probs, alphabet), pool_states(states))


def _windows(samples: Samples, rate: int) -> Iterator[_Window]:
    samples = np.pad(samples, max(0, round(MIN_SECONDS * rate) - len(samples)) // 2)
    size, margin = WINDOW_SECONDS * rate, MARGIN_SECONDS * rate
    if len(samples) <= size + 2 * margin:
        size = len(samples)
    for start in range(0, len(samples), size):
        first = max(0, start - margin)
        piece = samples[first : start + size + margin]
        yield _Window(piece, ((start - first) / len(piece), (start + size - first) / len(piece)))


def _transcribe_windows(windows: Sequence[_Window], network: Any, extractor: Any) -> list[_Frames]:
    seconds = BATCH_SECONDS.get(network.device.type, 0) * _is_maskable(network)
    waiting, batches = sorted(range(len(windows)), key=lambda n: -len(windows[n].samples)), []
    while waiting:
        count = max(1, seconds * extractor.sampling_rate // len(windows[waiting[0]].samples))
        batches.append(waiting[:count])
        del waiting[:count]
    hear = partial(_transcribe_batch, network, extractor)
    work = [[windows[number] for number in batch] for batch in batches]
    results = _a_core_each(hear, work) if network.device.type == "cpu" else map(hear, work)
    heard = {
        n: f for pair in zip(batches, results, strict=True) for n, f in zip(*pair, strict=True)
    }
    return [heard[number] for number in range(len(windows))]


@torch.inference_mode()
def _transcribe_batch(network: Any, extractor: Any, windows: Sequence[_Window]) -> list[_Frames]:
    rate, lengths = extractor.sampling_rate, [len(window.samples) for window in windows]
    inputs, *others = (
        extractor(w.samples, sampling_rate=rate, return_tensors="pt") for w in windows
    )
    if others:
        rows = [each.input_values[0] for each in (inputs, *others)]
        inputs["input_values"] = pad_sequence(rows, batch_first=True)
        inputs["attention_mask"] = (
            torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        ).long()
    _lengths.set(lengths)
    with mixed_precision(network.device):
        output = network(**inputs.to(network.device), output_hidden_states=True)
    logits, states = list(output.logits), list(middle_states(output.hidden_states))
    if others:
        counts = network._get_feat_extract_output_lengths(torch.tensor(lengths)).tolist()
        logits, states = (
            [x[:n] for x, n in zip(part, counts, strict=True)] for part in (logits, states)
        )
    # Each is cut by its own length: after an adapter, there are fewer logits than states.
    return [
        _Frames(window.wanted_of(its_logits), window.wanted_of(its_states))
        for window, its_logits, its_states in zip(windows, logits, states, strict=True)
    ]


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


def _is_maskable(network: Any) -> bool:
    config = network.config
    has_more = any(getattr(config, name, False) for name in ("add_adapter", "conv_pos_batch_norm"))
    return config.model_type in MASKABLE and not has_more
