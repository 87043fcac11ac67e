"""`suc predict`."""

from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig

from suc_torch.commands.rows import answer_rows
from suc_torch.data.utterance import Utterance
from suc_torch.model.model import Model


def run(config: DictConfig) -> None:
    answer_rows(config, _predict)


def _predict(model: Model, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    return [prediction.as_dict() for prediction in model.predict_all(utterances)]
