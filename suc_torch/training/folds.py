"""The training lists, as they would be if each utterance were new.

An LM that has seen an utterance's transcript recognises it too well, and lists that clean teach
nothing about real errors. So each fold of the data is decoded with an LM of the other folds.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.asr.recogniser import Recogniser
from suc_torch.data.utterance import Utterance
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import Indices
from suc_torch.model.discriminant import lm_terms
from suc_torch.model.lists import CleanList


class Fold(NamedTuple):
    """Some rows of the training set, and the LM to start from for them."""

    rows: Indices
    lm: NgramLM


class TrainingLists(NamedTuple):
    """`held_out` is for `Discriminant.encode`."""

    lists: list[CleanList]
    held_out: NDArray[np.float64]


def held_out_lms(
    sentences: Sequence[str], extra_text: Sequence[str], folds: Sequence[Indices], order: int
) -> Iterator[Fold]:
    for rows in folds:
        others = [sentences[row] for row in np.delete(np.arange(len(sentences)), rows).tolist()]
        yield Fold(rows, NgramLM.estimate([*others, *extra_text], order))


def decode_folds(
    recogniser: Recogniser,
    clean: Callable[[list[Utterance]], list[CleanList]],
    utterances: Sequence[Utterance],
    folds: Sequence[Fold],
    change: Tensor | None = None,
) -> TrainingLists:
    """Decode each fold with its LM, plus `Discriminant.lm_change` if training has made any."""
    lists: dict[int, CleanList] = {}
    terms: dict[int, NDArray[np.float64]] = {}
    for rows, start in folds:
        lm = start if change is None else _changed(start, recogniser.lm, change)
        recognise = Recogniser(recogniser.acoustic_model, lm, recogniser.settings)
        cleaned = clean(recognise([utterances[row] for row in rows]))
        values = lm_terms(start, [text for each in cleaned for text in each.texts])
        ends = np.cumsum([len(each.texts) for each in cleaned])
        lists.update(zip(rows.tolist(), cleaned, strict=True))
        terms.update(zip(rows.tolist(), np.split(values, ends[:-1]), strict=True))
    in_order = range(len(utterances))
    return TrainingLists(
        [lists[row] for row in in_order], np.concatenate([terms[row] for row in in_order])
    )


@torch.no_grad()
def _changed(start: NgramLM, whole: NgramLM, change: Tensor) -> NgramLM:
    lm = start.copy()
    log_probs, backoffs = change.cpu()[:, start.trie.nodes_in(whole.trie)]
    lm.log_probs.add_(log_probs)
    lm.backoffs.add_(backoffs)
    lm.clamp_()
    return lm
