"""The back-off n-gram language model, as a trainable module."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.compiled import compiled
from suc_torch.data.bags import Bags, Items, Starts, TensorBags
from suc_torch.lm import arpa, kneser_ney
from suc_torch.lm.table import NgramTable
from suc_torch.lm.trie import ABSENT, Indices, NgramTrie


class NgramLM(nn.Module):
    """log P(W), a sum of count × parameter over the n-grams and back-offs on W's path.

    Sentences are strings of words between spaces. All logs are natural.

    Attributes:
        log_probs: (nodes,) The log-probability of each n-gram of `trie`.
        backoffs: (nodes,) The back-off weight of each n-gram, as a context.
    """

    def __init__(self, trie: NgramTrie) -> None:
        super().__init__()
        self.trie = trie
        self.log_probs = nn.Parameter(torch.zeros(len(trie)))
        self.backoffs = nn.Parameter(torch.zeros(len(trie)))

    @classmethod
    def estimate(
        cls, sentences: Sequence[str], order: int = 3, weights: Sequence[float] | None = None
    ) -> Self:
        """Fit to sentences by modified Kneser-Ney. Each counts once, or as `weights` say."""
        return cls._from_table(kneser_ney.estimate(sentences, order, weights))

    @classmethod
    def from_arpa(cls, path: str | PathLike[str], *, lowercase: bool = False) -> Self:
        """Read an ARPA file, gzipped or not."""
        return cls._from_table(arpa.read_arpa(Path(path), lowercase))

    @classmethod
    def _from_table(cls, table: NgramTable) -> Self:
        lm = cls(table.trie)
        lm.load_state_dict(
            {"log_probs": torch.tensor(table.log_probs), "backoffs": torch.tensor(table.backoffs)}
        )
        return lm

    def copy(self) -> Self:
        """The same n-grams, with parameters of its own, on the CPU."""
        lm = type(self)(self.trie)
        lm.load_state_dict(self.state_dict())
        return lm

    def to_arpa(self, path: str | PathLike[str]) -> None:
        log_probs, backoffs = (values.astype(np.float64) for values in self.arrays())
        arpa.write_arpa(NgramTable(self.trie, log_probs, backoffs), Path(path))

    @property
    def order(self) -> int:
        return self.trie.order

    @property
    def vocabulary(self) -> list[str]:
        return self.trie.vocabulary

    def arrays(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The current log-probabilities and back-off weights; on a CPU, without a copy."""
        return self.log_probs.float().numpy(force=True), self.backoffs.float().numpy(force=True)

    def count(self, sentences: Sequence[str]) -> tuple[Bags, Bags]:
        """The parameters on each sentence's path, for `forward`.

        Returns:
            The n-grams whose log-probabilities its words get, and the contexts that lacked a
            word, whose back-off weights it also gets.
        """
        starts, ngrams, context_starts, contexts = _paths(*self.trie.match(sentences))
        return Bags.once_each(starts, ngrams), Bags.once_each(context_starts, contexts)

    def forward(self, ngrams: TensorBags, contexts: TensorBags) -> Tensor:
        """Differentiable log P(W), shaped (sentences,)."""
        return (ngrams.sum(self.log_probs[:, None]) + contexts.sum(self.backoffs[:, None]))[:, 0]

    def score(self, sentences: Sequence[str]) -> NDArray[np.float64]:
        """log P(W) of each sentence, with its `</s>`, outside autograd."""
        if isinstance(sentences, str):
            raise TypeError("score takes a list of sentences")
        (ngrams, contexts), (log_probs, backoffs) = self.count(sentences), self.arrays()
        return ngrams.sum(log_probs) + contexts.sum(backoffs)

    @torch.no_grad()
    def clamp_(self) -> None:
        """Keep log-probabilities at or below 0 after an update, as ARPA readers demand."""
        self.log_probs.clamp_(max=0)


@compiled
def _paths(nodes: Indices, positions: Indices) -> tuple[Starts, Items, Starts, Items]:
    """From `Matches`: each word's longest n-gram, and the contexts that it backed off from."""
    starts, ngrams = positions - np.arange(len(positions)), np.empty(nodes.shape[1], np.int32)
    context_starts, contexts, end = np.zeros_like(starts), np.empty(nodes.size, np.int32), 0
    for sentence in range(len(positions) - 1):
        for position in range(positions[sentence] + 1, positions[sentence + 1]):
            level = len(nodes) - 1
            while nodes[level, position] == ABSENT:
                level -= 1
                contexts[end] = nodes[level, position - 1]
                end += contexts[end] != ABSENT
            ngrams[position - sentence - 1] = nodes[level, position]
        context_starts[sentence + 1] = end
    return starts, ngrams[: starts[-1]], context_starts, contexts[:end]
