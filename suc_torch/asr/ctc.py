"""Character-level CTC models, such as wav2vec2."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.asr.hearing import Hearing, middle_states, pool_states
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.emissions import Emissions
from suc_torch.precision import mixed_precision

# Attention costs the square of the length, so long recordings are heard a window at a time,
# with a margin on each side that is heard only as context.
WINDOW_SECONDS = 24
MARGIN_SECONDS = 3
# A word that is cut out tightly is recognised better with silence around it.
MIN_SECONDS = 1.0


def read_alphabet(tokenizer: Any, config: Any) -> Alphabet | None:
    """None if the checkpoint is no character-level CTC model."""
    names = {column: token for token, column in tokenizer.get_vocab().items()}
    tokens = tuple(names.get(column, "<unused>") for column in range(config.vocab_size))
    delimiter = str(getattr(tokenizer, "word_delimiter_token", None))
    if delimiter not in tokens or config.pad_token_id is None:
        return None
    return Alphabet(tokens, blank=config.pad_token_id, delimiter=tokens.index(delimiter))


def hear_ctc(
    samples: NDArray[np.float32], network: Any, extractor: Any, alphabet: Alphabet
) -> Hearing:
    """One utterance at a time, since padding changes the output of a model with group norm."""
    rate = extractor.sampling_rate
    samples = np.pad(samples, max(0, round(MIN_SECONDS * rate) - len(samples)) // 2)
    window, margin = WINDOW_SECONDS * rate, MARGIN_SECONDS * rate
    if len(samples) <= window + 2 * margin:
        window = len(samples)

    logits: list[Tensor] = []
    states: list[Tensor] = []
    for start in range(0, len(samples), window):
        first = max(0, start - margin)
        piece = samples[first : start + window + margin]
        inputs = extractor(piece, sampling_rate=rate, return_tensors="pt").to(network.device)
        with mixed_precision(network.device):
            output = network(**inputs, output_hidden_states=True)
        for whole, frames in (
            (logits, output.logits[0]),
            (states, middle_states(output.hidden_states)),
        ):
            begin, end = (
                round((at - first) * len(frames) / len(piece)) for at in (start, start + window)
            )
            whole.append(frames[begin:end])
    log_probs = torch.cat(logits).float().log_softmax(dim=-1).numpy(force=True)
    return Hearing(Emissions(log_probs, alphabet), pool_states(torch.cat(states)))
