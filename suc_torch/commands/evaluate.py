"""`suc evaluate`."""

import json
from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig

from suc_torch.asr.cache import transcribe_all
from suc_torch.commands.options import DataOptions, ModelOptions, parse
from suc_torch.data.labels import check_some_are_known, respelt
from suc_torch.errors import InputError
from suc_torch.evaluation.metrics import evaluate, speech_note
from suc_torch.evaluation.word_errors import evaluate_rescorer
from suc_torch.files import UserPath, write_json, write_json_lines
from suc_torch.model.rescorer import Rescorer
from suc_torch.pipeline.contents import METRICS, PREDICTIONS


class _Data(DataOptions):
    test: UserPath


class _Options(ModelOptions):
    data: _Data
    output_dir: UserPath | None


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    folder = options.output_dir
    if folder and any((folder / name).exists() for name in (METRICS, PREDICTIONS)):
        raise InputError(f"{folder} already holds results; choose another output_dir")
    model = options.load_model()
    paths = {"test": options.data.test}
    scores: Mapping[str, Any]
    if isinstance(model, Rescorer):
        test = options.data.read_lists(paths)["test"]
        scores, rows = evaluate_rescorer(model, test)
    else:
        test = options.data.read(paths, options.channel)["test"]
        test = respelt(test, model.labels)
        check_some_are_known(test, model.labels, "test")
        evaluation = evaluate(
            model, transcribe_all(test, model.recogniser.acoustic_model, options.cache_dir)
        )
        scores, rows = evaluation.scores, evaluation.rows()

    metrics = {**speech_note(test), "test": scores}
    print(json.dumps(metrics, indent=2))
    if folder:
        write_json_lines(folder / PREDICTIONS, rows)
        write_json(folder / METRICS, metrics)
