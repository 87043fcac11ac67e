"""`suc predict`."""

from collections.abc import Sequence
from dataclasses import replace

from omegaconf import DictConfig

from suc_torch.commands.options import parse
from suc_torch.commands.rows import RowOptions, answer_rows
from suc_torch.data.requests import parse_labels
from suc_torch.data.utterance import Utterance
from suc_torch.model.explanation import Answer, answers


class _Options(RowOptions):
    explain: bool
    labels: list[str] | str | None


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    model, labels = options.load_model(), parse_labels(options.labels)
    if options.explain or labels:
        options.only_classifier(model, "labels" if labels else "explain").are_open(labels or ())

    def answer(rows: Sequence[Utterance]) -> list[Answer]:
        rows = [replace(row, open_labels=labels) for row in rows] if labels else rows
        return answers(model, rows, [options.explain] * len(rows))

    answer_rows(options, model, answer)
