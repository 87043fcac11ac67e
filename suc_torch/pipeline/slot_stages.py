"""The slots' part of the start, and their last fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import torch
from torch import Tensor

from suc_torch.model.discriminant import Discriminant
from suc_torch.model.model import Model
from suc_torch.pipeline.start import Start
from suc_torch.scorers.examples import UNSEEN
from suc_torch.sharing import shared
from suc_torch.slots.filler import SlotFiller
from suc_torch.slots.ranking import ReadingRanker
from suc_torch.slots.targets import SLOT_COLUMNS, SlotTarget
from suc_torch.training.datamodule import Rows

FIT_STEPS = 50


class _Contest(NamedTuple):
    """A batch of the ranker's inputs, and which hypotheses have more slot errors than they need."""

    inputs: tuple[Tensor, Tensor, Tensor]
    is_wrong: Tensor


def with_slots(start: Start, seed: int) -> Start:
    """Fit the filler to the training rows, and weigh its readings on held-out ones."""
    if (data := start.slot_data) is None:
        return start
    model, (dev, *folds) = start.model, start.held_out.splits
    filler = _fit_once(start, dev.fitted.tolist(), seed)
    fillers = [filler] * len(start.utterances)
    for fold in folds:
        if any(start.utterances[row].source is not None for row in fold.held_out):
            of_others = data.refit(fold.fitted.tolist(), filler.tagger)
            for row in fold.held_out:
                fillers[row] = of_others
    targets = [
        None if row.slots is None or label == UNSEEN else SlotTarget(row.slots, label, own)
        for row, label, own in zip(
            start.utterances, start.held_out.examples.labels.tolist(), fillers, strict=True
        )
    ]
    start = start._replace(slot_targets=targets)
    discriminant = model.discriminant.copy()
    parts = map(start.rows, (start.held_out.is_dev, ~start.held_out.is_dev))
    contests = [each for rows in parts for each in _contests(discriminant, rows)]
    discriminant.ranker = _fit_ranker(contests).to(discriminant.device)
    return start._replace(model=replace(model.with_discriminant(discriminant), slots=filler))


def with_slots_of_dev(model: Model, start: Start, seed: int) -> Model:
    """Once dev has been scored. It may hold the only example of a value or a wording."""
    if not (start.slot_data and start.held_out.is_dev.any()):
        return model
    return replace(model, slots=_fit_once(start, list(range(len(start.utterances))), seed))


def _fit_once(start: Start, rows: list[int], seed: int) -> SlotFiller:
    """On the first process, so that all have the same."""
    data, labels = start.slot_data, start.model.labels
    assert data is not None
    return shared(lambda items: [data.fit(rows, labels, seed) for _ in items], [None])[0]


@torch.no_grad()
def _contests(discriminant: Discriminant, rows: Rows) -> Iterator[_Contest]:
    encoded = rows.encoded(discriminant, rows.examples.lists, slice(None))
    for group in encoded.groups_of_like_size():
        batch, labels = encoded.batch(group), rows.examples.labels[group]
        of_truth = discriminant(batch.to(discriminant.device)).cpu()[range(len(group)), :, labels]
        features, errors = cast(list[Tensor], batch.inputs[SLOT_COLUMNS])
        yield _Contest((of_truth, features, batch.kinds), errors > errors.amin(dim=1, keepdim=True))


def _fit_ranker(contests: Sequence[_Contest]) -> ReadingRanker:
    """For the likelihood of the hypotheses with the fewest slot errors."""
    ranker = ReadingRanker()
    optimizer = torch.optim.LBFGS(
        [ranker.weights], max_iter=FIT_STEPS, line_search_fn="strong_wolfe"
    )

    def total_loss() -> Tensor:
        optimizer.zero_grad()
        loss = ranker.strain()
        for inputs, is_wrong in contests:
            loss = loss - ranker(*inputs).masked_fill(is_wrong, -torch.inf).logsumexp(dim=1).sum()
        loss.backward()
        return loss

    optimizer.step(total_loss)
    optimizer.zero_grad()
    return ranker
