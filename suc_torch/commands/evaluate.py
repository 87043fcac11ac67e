"""`suc evaluate`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig
from pydantic import FiniteFloat

from suc_torch.asr.cache import transcribe_all
from suc_torch.commands.options import DataOptions, ModelOptions, parse
from suc_torch.data.augmentation import Noise
from suc_torch.data.converters.agents.reading import agent_or_path
from suc_torch.data.labels import check_some_are_known, respelt, with_slots_respelt
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.evaluation.metrics import Evaluation, evaluate, speech_note
from suc_torch.evaluation.noise import check_takes_noise, scores_in_noise
from suc_torch.evaluation.word_errors import evaluate_rescorer
from suc_torch.files import UserPath, write_json, write_json_lines
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.pipeline.contents import METRICS, PREDICTIONS


class _Data(DataOptions):
    test: UserPath


class _Options(ModelOptions):
    data: _Data
    output_dir: UserPath | None
    snr: list[FiniteFloat] | FiniteFloat
    noise: UserPath | None


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    folder = options.output_dir
    if folder and any((folder / name).exists() for name in (METRICS, PREDICTIONS)):
        raise InputError(f"{folder} already holds results; choose another output_dir")
    snrs = options.snr if isinstance(options.snr, list) else [options.snr]
    if options.noise and not snrs:
        raise InputError("noise= needs the levels to add it at, as in snr=[20,10,0]")
    model = options.load_model()
    scores: Mapping[str, Any]
    in_noise = []
    if isinstance(model, Rescorer):
        if snrs:
            raise InputError("snr= adds noise to recordings, and a rescorer takes only lists")
        test = options.data.read_lists({"test": options.data.test})["test"]
        scores, rows = evaluate_rescorer(model, test)
    else:
        test = read_test(model, options.data.test, options.data, options.channel)
        if snrs:
            check_takes_noise(test)
            noise = Noise.read(options.noise)
            in_noise = [{"snr": snr, **scores_in_noise(model, test, noise, snr)} for snr in snrs]
        evaluation = evaluate_on(model, test, options.cache_dir)
        scores, rows = evaluation.scores, evaluation.rows()

    metrics = {**speech_note(test), "test": scores} | ({"in_noise": in_noise} if snrs else {})
    print(json.dumps(metrics, indent=2))
    if folder:
        write_json_lines(folder / PREDICTIONS, rows)
        write_json(folder / METRICS, metrics)


def read_test(model: Model, path: Path, data: DataOptions, channel: int | None) -> list[Utterance]:
    """With its labels spelt as the model's are."""
    source = agent_or_path(path, model.normalise.language)
    test = respelt(data.read({"test": source}, channel)["test"], model.labels)
    check_some_are_known(test, model.labels, "test")
    return with_slots_respelt(test, model.slots.tagger.names) if model.slots else test


def evaluate_on(model: Model, test: list[Utterance], cache_dir: Path) -> Evaluation:
    return evaluate(model, transcribe_all(test, model.recogniser.acoustic_model, cache_dir))
