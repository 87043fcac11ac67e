"""The training lists, as they would be if each utterance were new.

An LM that has seen an utterance's transcript recognises it too well, and lists that clean teach
nothing about real errors. So each fold of the data is decoded with an LM of the other folds.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from suc_torch.asr.recogniser import Recogniser
from suc_torch.data.utterance import Utterance
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import Indices
from suc_torch.model.discriminant import lm_terms
from suc_torch.model.lists import CleanList, CleanLists


class Fold(NamedTuple):
    """Some rows of the training set, and the LM to start from for them."""

    rows: Indices
    lm: NgramLM


def held_out_lms(
    sentences: Sequence[str], extra_text: Sequence[str], folds: Sequence[Indices], order: int
) -> Iterator[Fold]:
    for rows in folds:
        others = [sentences[row] for row in np.delete(np.arange(len(sentences)), rows).tolist()]
        yield Fold(rows, NgramLM.estimate([*others, *extra_text] or [""], order))


def decode_folds(
    recogniser: Recogniser,
    clean: Callable[[list[Utterance]], list[CleanList]],
    utterances: Sequence[Utterance],
    folds: Sequence[Fold],
    change: Tensor | None,
    rows: Sequence[int],
) -> list[CleanList]:
    """Decode those rows, each with its fold's LM plus `Discriminant.lm_change` if there is any."""
    lists: dict[int, CleanList] = {}
    for fold in folds:
        if not (wanted := np.intersect1d(fold.rows, rows).tolist()):
            continue
        lm = fold.lm if change is None else _changed(fold.lm, recogniser.lm, change)
        recognise = Recogniser(recogniser.acoustic_model, lm, recogniser.settings)
        cleaned = CleanLists(clean(recognise([utterances[row] for row in wanted])))
        texts, chosen = cleaned.texts
        terms = np.split(lm_terms(fold.lm, texts)[chosen], cleaned.ragged.starts[1:-1])
        for row, each, values in zip(wanted, cleaned, terms, strict=True):
            lists[row] = each._replace(lm_terms=values)
    return [lists[row] for row in rows]


@torch.no_grad()
def _changed(start: NgramLM, whole: NgramLM, change: Tensor) -> NgramLM:
    lm = start.copy()
    log_probs, backoffs = change.cpu()[:, start.trie.nodes_in(whole.trie)]
    lm.log_probs.add_(log_probs)
    lm.backoffs.add_(backoffs)
    lm.clamp_()
    return lm
