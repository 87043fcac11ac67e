"""Why an utterance got its class."""

from typing import Any

import numpy as np
import torch

from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.data.bags import Bags
from suc_torch.data.utterance import Utterance
from suc_torch.lm.trie import END, START
from suc_torch.model.discriminant import pair_positions
from suc_torch.model.fusion import SOURCES, WORDS_ONLY
from suc_torch.model.lists import CleanList
from suc_torch.model.model import Model

FEATURES_SHOWN = 8
CONTEXT = "context: "


@torch.no_grad()
def explain(model: Model, recognised: Utterance) -> dict[str, Any]:
    """Compare the winning class with the runner-up.

    Returns:
        `pairs`: the paper's Table I, with the winner in the place of the true class.
        `margins`: how far each source puts the winner ahead, in nats.
        `ngrams`: the features that add most to that lead, in the model's linear classifier.
    """
    (cleaned,) = lists = model.clean([recognised])
    opinions = model.opinions(lists)
    winner, rival = np.argsort(-model.fusion(opinions)[0], kind="stable")[:2].tolist()
    batch = model.discriminant.encode(lists).batch(np.arange(1)).to(model.discriminant.device)
    table = model.discriminant(batch).cpu()
    positions = pair_positions(table, torch.tensor([winner]))[0][0].tolist()
    sound_has_say = opinions.sound_has_say[0, [winner, rival]].all()
    weights = model.fusion.weights[1] if sound_has_say else model.fusion.weights[0] * WORDS_ONLY
    margins = weights * (opinions.scores[0, winner] - opinions.scores[0, rival])
    leads = _feature_leads(
        model, cleaned, cleaned.texts[opinions.winners[0, winner]], winner, rival
    )
    strongest = sorted(leads.items(), key=lambda item: -item[1])[:FEATURES_SHOWN]
    return {
        "pairs": [
            {"label": model.labels[c], "text": cleaned.originals[w], "D": table[0, w, c].item()}
            for w, c in (divmod(position, len(model.labels)) for position in positions)
        ],
        "runner_up": model.labels[rival],
        "margins": {
            name: each for name, each in zip(SOURCES, margins.tolist(), strict=True) if each
        },
        "ngrams": [{"ngram": name, "weight": lead} for name, lead in strongest if lead > 0],
    }


def _feature_leads(
    model: Model, cleaned: CleanList, text: str, winner: int, rival: int
) -> dict[str, float]:
    classifier = model.discriminant.classifier
    if expert := model.list_expert:
        row = expert.features([cleaned])
        words = [word for each in cleaned.texts for word in each.split()]
        names = expert.features.speech.names(words)
        names += [CONTEXT + name for name in expert.features.prompt.names([])]
        scores = expert.classifier(_one_feature_each(row))
    elif isinstance(classifier, MaxEntClassifier):
        row, names = classifier.count([text]), classifier.features.names([])
        scores = classifier.scores(_one_feature_each(row))
    else:
        return {}
    leads: dict[str, float] = {}
    values = scores[:, winner] - scores[:, rival]
    for feature, lead in zip(row.items.tolist(), values.tolist(), strict=True):
        leads[names[feature]] = leads.get(names[feature], 0.0) + lead
    # The ends of a sentence are in every sentence, so they are only the classes' biases.
    return {
        name: lead for name, lead in leads.items() if name.removeprefix(CONTEXT) not in (START, END)
    }


def _one_feature_each(row: Bags) -> Bags:
    return row._replace(starts=np.arange(len(row.items) + 1))
