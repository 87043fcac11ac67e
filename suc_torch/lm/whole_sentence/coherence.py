"""Semantic coherence: whether the content words of a sentence belong together."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.lm.whole_sentence.sentence import Sentence
from suc_torch.pretrained import Checkpoint, encoder_loader

# Commoner words than this, on the Zipf scale, are taken for function words.
CONTENT_FREQUENCY = 5.7
WORDS_AT_ONCE = 256
MAX_WORD_TOKENS = 16


class Coherence:
    """The mean cosine between the embeddings of a sentence's content words; 0 without a pair."""

    names = ("coherence",)

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    def __call__(self, sentences: Sequence[Sentence]) -> NDArray[np.float32]:
        contents = list(map(_content_words, sentences))
        words = sorted({word for each in contents for word in each}, key=lambda w: (len(w), w))
        vectors: dict[str, NDArray[np.float32]] = {}
        for start in range(0, len(words), WORDS_AT_ONCE):
            some = words[start : start + WORDS_AT_ONCE]
            vectors.update(zip(some, self._embed(some), strict=True))
        cosines = [_mean_cosine([vectors[word] for word in each]) for each in contents]
        return np.array(cosines, np.float32)[:, None]

    @cached_property
    def _tokenizer(self) -> Any:
        return self.checkpoint.load("AutoTokenizer")

    @torch.inference_mode()
    def _embed(self, words: list[str]) -> NDArray[np.float32]:
        """Returns: (words, width) Unit vectors, each from the word alone."""
        network = self.checkpoint.network(encoder_loader(self.checkpoint.config))
        if self._tokenizer.pad_token is None:
            self._tokenizer.pad_token = self._tokenizer.eos_token
        inputs = self._tokenizer(
            words, padding=True, truncation=True, max_length=MAX_WORD_TOKENS, return_tensors="pt"
        ).to(network.device)
        states = network(**inputs).last_hidden_state * inputs.attention_mask[..., None]
        return torch.nn.functional.normalize(states.sum(dim=1)).numpy(force=True)


def _content_words(sentence: Sentence) -> list[str]:
    pairs = zip(sentence.words, sentence.frequencies, strict=True)
    return sorted({word for word, frequency in pairs if frequency < CONTENT_FREQUENCY})


def _mean_cosine(vectors: Sequence[NDArray[np.float32]]) -> float:
    count = len(vectors)
    if count < 2:
        return 0.0
    total = np.sum(vectors, axis=0)
    return float(total @ total - count) / (count * (count - 1))
