"""log P(W), by the n-gram LM that is being trained."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.data.bags import TensorBags
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import NgramTrie
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column, PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.scorers.scorer import Scorer, Trainable


class LanguageModelScorer(Scorer):
    """What training has changed in log P(W), plus a share of the log P₀(W) that it began with.

    Attributes:
        initial: (2, nodes) The log-probabilities and the back-off weights of P₀.
        initial_share: For each of LIST_KINDS. Beside acoustic scores it starts at 1, which makes
            the score log P(W). A total already holds an LM, so there it starts at 0.
    """

    ranks_hypotheses = True
    initial: Tensor

    def __init__(self, trie: NgramTrie) -> None:
        super().__init__()
        self.lm = NgramLM(trie)
        self.register_buffer("initial", torch.zeros(2, len(trie)))
        self.initial_share = nn.Parameter(torch.tensor([1.0, 0.0, 0.0]))

    @classmethod
    def starting_from(cls, lm: NgramLM) -> Self:
        scorer = cls(lm.trie)
        scorer.lm.load_state_dict(lm.state_dict())
        scorer.initial.copy_(scorer.change())
        return scorer

    @torch.no_grad()
    def change(self) -> Tensor:
        """Returns: (2, nodes) What training has added to `initial`."""
        return torch.stack([self.lm.log_probs, self.lm.backoffs]) - self.initial

    def largest_changes(self, count: int) -> list[tuple[str, float]]:
        """The n-grams whose log-probabilities training has moved most, and how far."""
        changes = self.change()[0].cpu()
        nodes = changes.abs().topk(min(count, len(changes))).indices.tolist()
        return [(self.lm.trie.text(node), changes[node].item()) for node in nodes if changes[node]]

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        texts, rows = lists.texts
        ngrams, contexts = self.lm.count(texts)
        log_probs, backoffs = self._initial_arrays
        initial = PerHypothesis(
            (ngrams.sum(log_probs) + contexts.sum(backoffs)).astype(np.float32), rows
        )
        paths = PerHypothesis(ngrams, rows), PerHypothesis(contexts, rows)
        return [*paths, initial, lists.held_out_lm(0) or initial]

    def forward(
        self,
        batch: Batch,
        ngrams: TensorBags,
        contexts: TensorBags,
        initial: Tensor,
        held_out: Tensor,
    ) -> Tensor:
        change = self.lm(ngrams, contexts).view_as(initial) - initial
        share = self.initial_share.index_select(0, batch.kinds)
        return change.addcmul(share[:, None], held_out)[..., None]

    def trainable(self) -> Iterator[Trainable]:
        yield from (Trainable(each, "lm") for each in self.lm.parameters())
        yield Trainable(self.initial_share, "weights")

    @cached_property
    def _initial_arrays(self) -> NDArray[np.float32]:
        """Fetched from the device once."""
        return self.initial.numpy(force=True)
