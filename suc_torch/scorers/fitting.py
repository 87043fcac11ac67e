"""Fitting one scorer alone, by likelihood."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.data.bags import Indices
from suc_torch.devices import moved
from suc_torch.nbest.batch import NOISE_WIDTH, EncodedLists
from suc_torch.nbest.gathering import PerHypothesis
from suc_torch.progress import track
from suc_torch.scorers.examples import Examples, class_weights
from suc_torch.scorers.scorer import Scorer
from suc_torch.sharing import own_part, own_places, sum_over_processes

LOGITS_AT_ONCE = 2**24
WARM_UP = 0.05  # The share of training over which decaying step sizes first rise.
# With a smaller one, the rounding error of a gradient that should be 0 becomes a full step.
ADAM_EPSILON = 1e-4
BALANCE = 0.25


@dataclass
class Alone:
    """A classifier made of one scorer and the recogniser's own belief in each hypothesis."""

    scorer: Scorer
    examples: Examples

    def __call__(self, rows: Indices, noise: Tensor | None = None) -> Tensor:
        """Returns: (rows, classes) log Σ_W P(W|X)·exp score(C, W)."""
        batch = self._encoded.batch(rows, noise).to(self.examples.device)
        (totals,), inputs = batch.inputs["totals"], batch.inputs["scorer"]
        assert isinstance(totals, Tensor)
        log_posteriors = totals.masked_fill(batch.is_padding, -torch.inf).log_softmax(dim=1)
        scores = self.scorer(batch._replace(posteriors=log_posteriors.exp()), *inputs)
        summed = (scores + log_posteriors[..., None]).logsumexp(dim=1)
        return summed.expand(-1, self.examples.classes)

    @torch.no_grad()
    def scores(self) -> NDArray[np.float32]:
        """Of all the examples."""
        self.scorer.to(self.examples.device).eval()
        scores = np.zeros((len(self.examples), self.examples.classes), np.float32)
        for group in self._encoded.groups_of_like_size() if len(scores) else ():
            scores[group] = self(group).numpy(force=True)
        return scores

    @cached_property
    def _encoded(self) -> EncodedLists:
        lists = self.examples.lists
        scales = np.array(self.examples.scales)[lists.kinds].repeat(lists.ragged.sizes)
        totals = PerHypothesis((scales * lists.totals).astype(np.float32))
        has_sound = np.array([each.states is not None for each in lists], np.int64)
        columns = {"totals": [totals], "scorer": self.scorer.encode(lists)}
        return EncodedLists(lists.ragged, columns, lists.kinds, has_sound)


def fit_by_adam(
    scorer: Scorer, examples: Examples, passes: int, step: float, batch_size: int
) -> None:
    """Each process of a distributed run takes its share of every batch. A surplus is seen once."""
    device, alone = examples.device, Alone(scorer.to(examples.device).train(), examples)
    groups = [{"params": [each], "lr": share * step} for each, _, share in scorer.trainable()]
    optimizer = torch.optim.Adam(groups, eps=ADAM_EPSILON, fused=True)
    plan = [(False, rows) for _ in range(passes) for rows in _batches(len(examples), batch_size)]
    if examples.surplus and passes:
        plan += [(True, rows) for rows in _batches(examples.surplus.size, batch_size)]
        plan = [plan[number] for number in torch.randperm(len(plan)).tolist()]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: rise_and_fall(n, len(plan)))
    weights = torch.zeros(examples.classes)
    weights[examples.labels] = torch.from_numpy(class_weights(examples.labels, BALANCE)).float()
    for is_surplus, rows in track(plan, "Fitting the classifier"):
        noise = torch.rand(len(rows), NOISE_WIDTH)
        if is_surplus:
            scores, labels = _on_surplus(scorer, examples, rows, noise)
        else:
            scores, labels = alone(own_part(rows), own_part(noise)), examples.labels[own_part(rows)]
        truths = moved(torch.from_numpy(labels), device)
        losses = nn.functional.cross_entropy(scores, truths, reduction="none")
        optimizer.zero_grad()
        (losses @ moved(weights[labels], device)).backward()
        sum_over_processes(each.grad for each in scorer.parameters() if each.grad is not None)
        optimizer.step()
        schedule.step()
    optimizer.zero_grad()


def _batches(rows: int, size: int) -> list[Indices]:
    return np.split(torch.randperm(rows).numpy(), range(size, rows, size))


def _on_surplus(
    scorer: Scorer, examples: Examples, rows: Indices, noise: Tensor
) -> tuple[Tensor, Indices]:
    """The scores and the classes of those rows that this process has."""
    assert examples.surplus
    places, is_own = own_places(rows)
    lists, labels = examples.surplus.take(places)
    batch = replace(examples, lists=lists, labels=labels, transcripts=[None] * len(labels))
    return Alone(scorer, batch)(np.arange(len(labels)), noise[is_own]), labels


def rise_and_fall(step: int, steps: int) -> float:
    """The share of its peak that a step size has at that step."""
    done = min(1.0, (step + 0.5) / max(1, steps))
    return min(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def fit_by_lbfgs(
    logits: Callable[[Any], Tensor],
    batches: Sequence[tuple[Any, Tensor, Tensor]],
    parameters: Iterable[nn.Parameter],
    variance: float,
    steps: int,
) -> None:
    """Maximise the likelihood of a log-linear model, under a Gaussian prior of that `variance`.

    scikit-learn would hold the logits of all rows at once: 1.6 GB for 100,000 × 2,000 classes.

    Args:
        batches: The inputs, labels and weights of each of `groups_of_rows`.
    """
    trained = [each for each in parameters if each.requires_grad]
    optimizer = torch.optim.LBFGS(
        trained, max_iter=steps, history_size=10, line_search_fn="strong_wolfe"
    )

    def descend(loss: Tensor) -> float:
        loss.backward()
        return loss.item()

    def total_loss() -> float:
        optimizer.zero_grad()
        prior = sum(descend(each.square().sum() / (2 * variance)) for each in trained)
        return prior + sum(
            descend(nn.functional.cross_entropy(logits(inputs), labels, reduction="none") @ weights)
            for inputs, labels, weights in batches
        )

    optimizer.step(total_loss)
    optimizer.zero_grad()


def groups_of_rows(rows: int, classes: int) -> list[Indices]:
    """Few enough in each that their logits take little memory."""
    return np.array_split(np.arange(rows), math.ceil(rows * classes / LOGITS_AT_ONCE))
