"""Whisper, as a source of scored N-best lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.asr.transcription import Transcription, band_states, pool_states
from suc_torch.data.utterance import Hypothesis, NBest
from suc_torch.errors import InputError
from suc_torch.precision import mixed_precision

BEAM_SIZE = 5
SAMPLES_PER_FRAME = 320
# Faster than anyone speaks; it ends the loops that Whisper can fall into.
# Other scripts take several tokens a letter.
MAX_TOKENS_PER_SECOND = {"en": 8, "other": 30}
MAX_TOKENS = 440
# Whisper's authors take a window for silence if its no-speech token is likelier than the first of
# these, and the mean log-probability of its best transcript is below the second.
NO_SPEECH, MIN_MEAN_LOG_PROB = 0.6, -1.0
# The English-only checkpoints have one token fewer.
MULTILINGUAL_TOKENS = 51_865


def is_multilingual(config: Any) -> bool:
    return config.vocab_size >= MULTILINGUAL_TOKENS


def whisper_prompt(tokenizer: Any, config: Any, language: str) -> list[int]:
    """The tokens that ask for a plain transcript. Older fine-tunes' settings do not list them."""
    code = language.partition("_")[0]
    task = [f"<|{code}|>", "<|transcribe|>"] if is_multilingual(config) else []
    names = ["<|startoftranscript|>", *task, "<|notimestamps|>"]
    prompt = tokenizer.convert_tokens_to_ids(names)
    if tokenizer.convert_ids_to_tokens(prompt) != names:
        raise InputError(f"Whisper does not know language={language}")
    return prompt


def transcribe_whisper(
    samples: NDArray[np.float32], network: Any, extractor: Any, tokenizer: Any, language: str
) -> Transcription:
    """A long recording is cut at pauses, and the lists of its pieces are joined."""
    pace = MAX_TOKENS_PER_SECOND.get(language[:2], MAX_TOKENS_PER_SECOND["other"])
    joined, states = [Hypothesis("", score=0.0)], []
    for piece in cut_at_pauses(samples, extractor.n_samples):
        inputs = extractor(piece, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        features = inputs.input_features.to(network.device)
        length = min(MAX_TOKENS, 4 + round(pace * len(piece) / extractor.sampling_rate))
        with mixed_precision(network.device):
            encoded = network.get_encoder()(features, output_hidden_states=True)
            found = _search(network, encoded.last_hidden_state, tokenizer, language, length)
        states.append(band_states(encoded.hidden_states)[0, : 1 + len(piece) // SAMPLES_PER_FRAME])
        pairs = [
            Hypothesis(
                f"{before.text} {after.text}".strip(), (before.score or 0) + (after.score or 0)
            )
            for before in joined
            for after in found
        ]
        joined = sorted(pairs, key=lambda each: -(each.score or 0))[:BEAM_SIZE]
    return Transcription(joined, pool_states(torch.cat(states)).numpy(force=True))


def cut_at_pauses(samples: NDArray[np.float32], longest: int) -> Iterator[NDArray[np.float32]]:
    """Each piece ends at the quietest moment of the last third that it could have."""
    moment = longest // 300
    while len(samples) > longest:
        starts = np.arange(2 * longest // 3, longest - moment, moment)
        loudness = np.abs(samples[starts[:, None] + np.arange(moment)]).sum(axis=1)
        piece, samples = np.split(samples, [starts[loudness.argmin()] + moment // 2])
        yield piece
    yield samples


def _search(network: Any, encoded: Tensor, tokenizer: Any, language: str, length: int) -> NBest:
    from transformers import DynamicCache, EncoderDecoderCache, GenerationMixin
    from transformers.modeling_outputs import BaseModelOutput

    tokens = whisper_prompt(tokenizer, network.config, language)
    prompt = torch.tensor([tokens], device=network.device)
    cache: Any = EncoderDecoderCache(DynamicCache(), DynamicCache())
    # All beams attend to the same audio, and copying that at each step would take half the time.
    cache.reorder_cache = cache.self_attention_cache.reorder_cache
    # Whisper's own `generate` returns the best beam as often as it is asked, not the others.
    output = GenerationMixin.generate(
        network,
        encoder_outputs=BaseModelOutput(encoded),
        decoder_input_ids=prompt,
        cache=cache,
        num_beams=BEAM_SIZE,
        num_return_sequences=BEAM_SIZE,
        length_penalty=0.0,
        max_new_tokens=length,
        return_dict_in_generate=True,
        output_scores=True,
    )
    written = int((output.sequences[0, len(tokens) :] != tokenizer.eos_token_id).sum())
    if output.sequences_scores[0] / (written + 1) < MIN_MEAN_LOG_PROB:
        first = network(
            encoder_outputs=(encoded,), decoder_input_ids=prompt[:, :1], use_cache=False
        )
        no_speech_token = tokens[-1] - 1  # Checkpoints give it different names.
        if first.logits[0, 0].softmax(dim=0)[no_speech_token] > NO_SPEECH:
            return [Hypothesis("", score=0.0)]
    texts = tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
    return list(
        map(Hypothesis, map(str.strip, texts), output.sequences_scores.tolist(), strict=True)
    )
