"""`suc decode`."""

from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig

from suc_torch.commands.rows import answer_rows
from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance
from suc_torch.model.model import Model


def run(config: DictConfig) -> None:
    answer_rows(config, _decode)


def _decode(model: Model, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    return [
        # A row with only text has no list: one made from it would score a WER of 0.
        manifest_row(utterance if utterance.source is None else recognised)
        for utterance, recognised in zip(utterances, model.recogniser(utterances), strict=True)
    ]
