"""What a run can tell its user about the data and about what training did."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from suc_torch.data.utterance import Utterance
from suc_torch.model.model import Model
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.svm import list_features
from suc_torch.scorers.svm_solver import fit_svm

ROWS_SHOWN = 25
FOLDS = 4
# Lower than the SVM scorer's, so that one wrong label does not sway the rows that resemble it.
COST = 1.0
MIN_MARGIN = 0.5


def suspect_labels(
    utterances: Sequence[Utterance], examples: Examples, labels: Sequence[str]
) -> list[dict[str, Any]]:
    """The training rows whose label a classifier of the other rows most firmly disputes."""
    lists = [
        NBestList.of_text(text, each.prompt) if text else each
        for text, each in zip(examples.transcripts, examples.lists, strict=True)
    ]
    speech, prompt = examples.speech_features, examples.prompt_features
    rows, truths = (
        list_features(NBestLists(lists), speech, prompt, examples.scales[1]),
        examples.labels,
    )
    folds = np.random.default_rng(0).permutation(len(lists)) % FOLDS
    guesses, margins = np.zeros(len(lists), np.int64), np.zeros(len(lists))
    for fold in range(min(FOLDS, len(lists))):
        held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        costs = np.full(len(kept), COST)
        table = fit_svm(
            rows.take(kept), truths[kept], costs, len(speech) + len(prompt), len(labels)
        )
        scores = rows.take(held).times(table, len(labels))
        # A class that the other rows lack is rare, which is no sign of a wrong label.
        is_known = np.isin(truths[held], truths[kept])
        guesses[held] = scores.argmax(axis=1)
        margins[held] = (scores.max(axis=1) - scores[np.arange(len(held)), truths[held]]) * is_known
    return [
        {
            "place": utterances[row].origin or utterances[row].id,
            "text": lists[row].texts[0],
            "label": labels[truths[row]],
            "suggested": labels[guesses[row]],
        }
        for row in np.argsort(-margins, kind="stable")[:ROWS_SHOWN].tolist()
        if margins[row] > MIN_MARGIN
    ]


def moved_ngrams(model: Model) -> list[dict[str, Any]]:
    """The LM's n-grams whose log-probabilities training changed most."""
    changes = model.discriminant.language_model.largest_changes(ROWS_SHOWN)
    return [{"ngram": ngram, "change": change} for ngram, change in changes]
