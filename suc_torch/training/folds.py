"""The training lists, as they would be if each utterance were new.

An LM that has seen an utterance's transcript recognises it too well, and lists that clean teach
nothing about real errors. So each fold of the data is decoded with an LM of the other folds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from suc_torch.asr.recogniser import Recogniser
from suc_torch.data.utterance import Utterance
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import ABSENT, Indices
from suc_torch.nbest.lists import NBestList, NBestLists


class Fold(NamedTuple):
    """Some rows of the training set, and the LM to start from for them."""

    rows: Indices
    lm: NgramLM


def held_out_lms(
    sentences: Sequence[str | None], extra_text: Sequence[str], folds: Sequence[Indices], order: int
) -> Iterator[Fold]:
    for rows in folds:
        others = [sentences[row] for row in np.delete(np.arange(len(sentences)), rows).tolist()]
        known = [each for each in (*others, *extra_text) if each is not None]
        yield Fold(rows, NgramLM.estimate(known or [""], order))


def decode_held_out(
    recogniser: Recogniser,
    prepare_lists: Callable[[list[Utterance]], NBestLists],
    rows: Sequence[tuple[Utterance, NgramLM]],
    change: Tensor | None = None,
) -> list[NBestList]:
    """Decode each utterance with its fold's LM, plus any `LanguageModelScorer.change`."""
    folds: dict[NgramLM, list[int]] = defaultdict(list)
    for place, (_, lm) in enumerate(rows):
        folds[lm].append(place)
    decoded: dict[int, NBestList] = {}
    for lm, places in folds.items():
        recognise = recogniser.with_lm(
            lm if change is None else _changed(lm, recogniser.lm, change)
        )
        lists = prepare_lists(recognise([rows[place][0] for place in places]))
        texts, chosen = lists.texts
        terms = np.stack([lm.score(texts), lm.trie.unknown_letters(texts)], axis=1)[chosen]
        for place, nbest, values in zip(
            places, lists, np.split(terms, lists.ragged.starts[1:-1]), strict=True
        ):
            decoded[place] = nbest._replace(held_out_lm=values)
    return [decoded[place] for place in range(len(rows))]


@torch.no_grad()
def _changed(start: NgramLM, whole: NgramLM, change: Tensor) -> NgramLM:
    lm = start.copy()
    nodes = torch.from_numpy(start.trie.nodes_in(whole.trie))
    log_probs, backoffs = change.cpu()[:, nodes] * (nodes != ABSENT)
    lm.log_probs.add_(log_probs)
    lm.backoffs.add_(backoffs)
    lm.clamp_()
    return lm
