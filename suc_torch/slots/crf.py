"""A linear-chain conditional random field over the tags O, B-slot and I-slot.

S is the number of sentences, T of words and K of tags. Tag 0 is outside any slot; slot n begins
with the tag 2n + 1, and goes on with 2n + 2.
"""

import torch
from torch import Tensor, nn

OUTSIDE = 0
# Stands in for the log of zero, whose gradient would not be a number.
FORBIDDEN = -1e4


class CRF(nn.Module):
    """Each method takes `emissions`, (S, T, K), and `is_word`, (S, T), False on padding."""

    barrier: Tensor

    def __init__(self, slots: int) -> None:
        super().__init__()
        tags = torch.arange(1 + 2 * slots)
        before, after = tags[:, None], tags[None]
        goes_on = (after % 2 == 0) & (after != OUTSIDE)
        is_allowed = ~goes_on | (before == after) | (before == after - 1)
        self.register_buffer("barrier", FORBIDDEN * ~is_allowed, persistent=False)
        self.transitions = nn.Parameter(torch.zeros(len(tags), len(tags)))

    def log_probability(self, emissions: Tensor, is_word: Tensor, tags: Tensor) -> Tensor:
        """Returns: (S,) That of the taggings `tags`, (S, T)."""
        transitions = self.transitions + self.barrier
        before = nn.functional.pad(tags, (1, -1), value=OUTSIDE)
        steps = emissions.gather(2, tags[..., None])[..., 0] + transitions[before, tags]
        return (steps * is_word).sum(dim=1) - self._log_partition(emissions, is_word)

    @torch.no_grad()
    def best_tags(self, emissions: Tensor, is_word: Tensor) -> Tensor:
        """Returns: (S, T) By Viterbi's algorithm."""
        transitions = self.transitions + self.barrier
        scores = [transitions[OUTSIDE] + emissions[:, 0]]
        for emission in emissions.unbind(dim=1)[1:]:
            scores.append((scores[-1][..., None] + transitions).amax(dim=1) + emission)
        tags = [scores[-1].argmax(dim=1)]
        for score, has_next in zip(scores[-2::-1], is_word.unbind(dim=1)[:0:-1], strict=True):
            tags.append((score + transitions.T[tags[-1]] * has_next[:, None]).argmax(dim=1))
        return torch.stack(tags[::-1], dim=1) * is_word

    def _log_partition(self, emissions: Tensor, is_word: Tensor) -> Tensor:
        """The forward algorithm, on probabilities that are scaled at each step to sum to 1."""
        transitions = (self.transitions + self.barrier).exp()
        peaks = emissions.detach().amax(dim=2)
        forward, totals = transitions[OUTSIDE], []
        for likelihoods in (emissions - peaks[..., None]).exp().unbind(dim=1):
            forward = forward * likelihoods
            totals.append(forward.sum(dim=1, keepdim=True).clamp(min=1e-30))
            forward = (forward / totals[-1]) @ transitions
        return ((torch.cat(totals, dim=1).log() + peaks) * is_word).sum(dim=1)
