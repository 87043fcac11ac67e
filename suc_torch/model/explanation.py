"""Why an utterance got its class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.model.decision import ClassScores, pair_positions
from suc_torch.model.filling import readings_of
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.lists import NBestLists

FEATURES_SHOWN = 8

# A prediction as JSON, with any `explanation`.
Answer = dict[str, Any]


def answers(
    model: Model | Rescorer, utterances: Sequence[Utterance], explained: Sequence[bool]
) -> list[Answer]:
    if not any(explained):
        return [prediction.as_dict() for prediction in model.predict_all(utterances)]
    if isinstance(model, Rescorer):
        raise InputError("this is a rescoring model; explain needs a classifier")
    recognised = model.recogniser(utterances)
    return [
        prediction.as_dict() | ({"explanation": explain(model, each)} if is_wanted else {})
        for prediction, each, is_wanted in zip(
            model.predict_all(recognised), recognised, explained, strict=True
        )
    ]


@torch.no_grad()
def explain(model: Model, recognised: Utterance) -> dict[str, Any]:
    """Compare the winning class with the runner-up.

    Returns:
        `pairs`: the paper's Table I, with the winner in the place of the true class.
        `nbest`: the hypotheses that were classified, with their scores less the best one's.
        `margins`: how far each scorer puts the winner ahead, in nats. They add up to its lead.
        `ngrams`: the features that add most to that lead, in the model's linear classifier.
        `readings`: in a model with slots, those of each hypothesis, and the belief in it.
    """
    (nbest,) = lists = model.prepare_lists([recognised])
    scored, discriminant = model.class_scores(lists), model.discriminant
    winner, *others = np.argsort(-scored.scores[0], kind="stable")[:2].tolist()
    rival = others[0] if others and scored.scores[0, others[0]] > -np.inf else winner
    batch = discriminant.encode(lists).batch(np.arange(1)).to(discriminant.device)
    table = discriminant(batch)
    positions = pair_positions(table.cpu(), torch.tensor([winner]))[0][0].tolist()

    margins = _margins(model, batch, table, winner, rival)
    # What is left comes from the number of hypotheses that back each class.
    margins["recogniser"] += float(scored.scores[0, winner] - scored.scores[0, rival]) - sum(
        margins.values()
    )
    scale = float(model.calibration.scales[scored.has_sound[0]])

    text = nbest.texts[scored.winners[0, winner]]
    all_leads = (
        each.ngram_leads(nbest, text, winner, rival) for each in discriminant.by_name.values()
    )
    leads = max(all_leads, key=len)
    strongest = sorted(leads.items(), key=lambda item: -item[1])[:FEATURES_SHOWN]
    return {
        "pairs": [
            {"label": model.labels[c], "text": nbest.originals[w], "D": table[0, w, c].item()}
            for w, c in (divmod(position, len(model.labels)) for position in positions)
        ],
        "nbest": [
            {"text": t, "score": s} for t, s in zip(nbest.originals, nbest.totals, strict=True)
        ],
        "runner_up": None if rival == winner else model.labels[rival],
        "margins": {name: scale * margin for name, margin in margins.items() if margin},
        "ngrams": [{"ngram": name, "weight": lead} for name, lead in strongest if lead > 0],
    } | ({"readings": _readings(model, lists, scored)} if model.slots else {})


def _readings(model: Model, lists: NBestLists, scored: ClassScores) -> list[dict[str, Any]]:
    assert model.slots
    ((readings, beliefs),) = readings_of(model.slots, model.discriminant, lists, scored)
    return [
        {"text": text, "belief": belief, "slots": reading.filled_slots()}
        for text, belief, reading in zip(lists[0].originals, beliefs, readings, strict=True)
    ]


def _margins(
    model: Model, batch: Batch, table: Tensor, winner: int, rival: int
) -> dict[str, float]:
    """Each term of D, averaged over the hypotheses as they back the winner, less as the rival."""
    discriminant = model.discriminant
    terms = discriminant.terms(batch, ranking=True)
    posteriors = discriminant.evidence(terms, batch)[..., 0].softmax(dim=1)
    terms |= discriminant.terms(batch._replace(posteriors=posteriors), ranking=False)
    backing = table.softmax(dim=1)
    if model.decision_rule == "max":
        backing = torch.zeros_like(table).scatter(1, table.argmax(dim=1, keepdim=True), 1.0)
    means = {name: (backing * term).sum(dim=1)[0] for name, term in terms.items()}
    return {name: float(mean[winner] - mean[rival]) for name, mean in means.items()}
