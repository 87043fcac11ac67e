"""A frozen, pretrained sentence embedding."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.caching import cached_arrays
from suc_torch.lm.encoders import Pooling, pool, read_pooling, read_prefix
from suc_torch.precision import halve_weights, mixed_precision, precision_name
from suc_torch.pretrained import Checkpoint, encoder_loader
from suc_torch.progress import in_chunks
from suc_torch.sharing import shared

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 128
TOKENS_AT_ONCE = 1024
SENTENCES_IN_A_FILE = 4096
# Callers say the same short things again and again.
MAX_REMEMBERED, LONGEST_REMEMBERED = 2**14, 200

Vectors = NDArray[np.float32]


class SentenceEmbedder(Checkpoint):
    """Turns sentences into unit vectors, pooled and prefixed as the checkpoint asks."""

    def __init__(self, name: str, revision: str | None, pooling: Pooling, prefix: str) -> None:
        super().__init__("embedding", name, revision)
        self.pooling, self.prefix = pooling, prefix
        self._stored: dict[str, Vectors] = {}
        self.recent: dict[str, Vectors] = {}

    @classmethod
    def named(cls, name: str, language: str) -> Self:
        """The name `auto` picks one for the language."""
        if name == "auto":
            name = ENGLISH if language.startswith("en") else MULTILINGUAL
        checkpoint = Checkpoint("embedding", name)
        return cls(name, checkpoint.revision, read_pooling(checkpoint), read_prefix(checkpoint))

    def describe(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {
            "name": self.name,
            "revision": self.revision,
            "pooling": self.pooling,
            "prefix": self.prefix,
        }

    def __call__(self, sentences: Sequence[str]) -> Vectors:
        """Returns: (sentences, width)."""
        found = {each: self._stored.get(each, self.recent.get(each)) for each in sentences}
        if new := [sentence for sentence, vector in found.items() if vector is None]:
            fresh = dict(zip(new, self._embed(new), strict=True))
            if len(self.recent) > MAX_REMEMBERED:
                self.recent = {}
            self.recent.update((k, v) for k, v in fresh.items() if len(k) <= LONGEST_REMEMBERED)
            found.update(fresh)
        return np.array([found[each] for each in sentences], np.float32)

    def store(self, sentences: Iterable[str], cache_dir: Path) -> None:
        """Keep these in memory for a run, and on disk for the next. Processes share the work."""

        def embed_share(some: Sequence[str]) -> list[Vectors]:
            parts = in_chunks(some, SENTENCES_IN_A_FILE, "Embedding")
            return [vector for part in parts for vector in self._cached(part, cache_dir)]

        new = sorted(set(sentences).difference(self._stored), key=lambda each: (len(each), each))
        self._stored.update(zip(new, shared(embed_share, new), strict=True))

    def _cached(self, sentences: Sequence[str], cache_dir: Path) -> Vectors:
        key = json.dumps([self.describe(), precision_name(self.device), sentences]).encode()
        path = cache_dir / "embeddings" / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"
        return cached_arrays(path, lambda: {"vectors": np.stack(self._embed(sentences))})["vectors"]

    @torch.inference_mode()
    def _embed(self, sentences: Sequence[str]) -> list[Vectors]:
        """Sentences of one length go together, so there is no padding to change a result."""
        network = self.network(encoder_loader(self.config), _prepare)
        tokens = [
            each.ids for each in self._tokenizer.encode_batch([self.prefix + s for s in sentences])
        ]
        by_length = defaultdict(list)
        vectors: dict[int, Vectors] = {}
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        for length, rows in by_length.items():
            size = max(1, TOKENS_AT_ONCE // length)
            for group in (rows[at : at + size] for at in range(0, len(rows), size)):
                ids = torch.tensor([tokens[row] for row in group], device=self.device)
                with mixed_precision(self.device):
                    states = network(input_ids=ids).last_hidden_state.float()
                pooled = pool(states, states.new_ones(ids.shape), self.pooling)
                vectors.update(
                    zip(group, torch.nn.functional.normalize(pooled).numpy(force=True), strict=True)
                )
        return [vectors[row] for row in range(len(tokens))]

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = self.load("AutoTokenizer").backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer


def _prepare(network: Any) -> None:
    network.pooler = None
    halve_weights(network)
