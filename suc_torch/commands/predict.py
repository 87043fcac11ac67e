"""`suc predict`."""

from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig

from suc_torch.commands.options import Options, parse
from suc_torch.commands.rows import answer_rows
from suc_torch.data.utterance import Utterance
from suc_torch.model.explanation import explain
from suc_torch.model.model import Model


class _Options(Options):
    explain: bool


def run(config: DictConfig) -> None:
    answer_rows(config, _explain if parse(_Options, config).explain else _predict)


def _predict(model: Model, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    return [prediction.as_dict() for prediction in model.predict_all(utterances)]


def _explain(model: Model, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    recognised = model.recogniser(utterances)
    return [
        row | {"explanation": explain(model, each)}
        for row, each in zip(_predict(model, recognised), recognised, strict=True)
    ]
