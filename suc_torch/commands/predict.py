"""`suc predict`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from omegaconf import DictConfig

from suc_torch.commands.options import parse
from suc_torch.commands.rows import RowOptions, answer_rows
from suc_torch.data.utterance import Utterance
from suc_torch.model.explanation import explain
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer


class _Options(RowOptions):
    explain: bool


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    model = options.load_model()
    if options.explain:
        answer_rows(options, model, partial(_explain, options.only_classifier(model, "explain")))
    else:
        answer_rows(options, model, partial(_predict, model))


def _predict(model: Model | Rescorer, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    return [prediction.as_dict() for prediction in model.predict_all(utterances)]


def _explain(model: Model, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    recognised = model.recogniser(utterances)
    return [
        row | {"explanation": explain(model, each)}
        for row, each in zip(_predict(model, recognised), recognised, strict=True)
    ]
