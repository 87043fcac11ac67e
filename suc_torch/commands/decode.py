"""`suc decode`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from omegaconf import DictConfig

from suc_torch.commands.options import parse
from suc_torch.commands.rows import RowOptions, answer_rows
from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance
from suc_torch.model.model import Model


def run(config: DictConfig) -> None:
    options = parse(RowOptions, config)
    model = options.only_classifier(options.load_model(), "suc decode")
    answer_rows(options, model, partial(_decode, model))


def _decode(model: Model, utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    lists = [
        # The words that were made of noise would be routed, if the list were classified later.
        replace(each, nbest=[]) if each.has_speech is False else each
        for each in model.recogniser(utterances)
    ]
    return [
        # A row with only text has no list: one made from it would score a WER of 0.
        manifest_row(utterance if utterance.source is None else recognised)
        for utterance, recognised in zip(utterances, lists, strict=True)
    ]
