"""What a finished run leaves in its folder."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import soundfile
from pytorch_lightning.loggers import TensorBoardLogger

from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, printable
from suc_torch.evaluation.figures import confusion_matrix, missing_glyphs_allowed, wer_against_cer
from suc_torch.evaluation.metrics import Evaluation, speech_note
from suc_torch.evaluation.rejection import require_precision
from suc_torch.evaluation.report import write_report
from suc_torch.evaluation.significance import error_interval, paired_p_value
from suc_torch.files import buffering, write_json_lines
from suc_torch.model.model import Model
from suc_torch.model.storage import save
from suc_torch.pipeline import contents
from suc_torch.pipeline.diagnosis import moved_ngrams
from suc_torch.pipeline.folder import RunFolder
from suc_torch.pipeline.outcome import Outcome

log = logging.getLogger(__name__)

# Training has logged dev's other rates.
FINAL_SCALARS = {
    "dev": ("slot_f1", "exact_match"),
    "test": ("cer", "wer", "oracle_wer", "ece", "slot_f1", "exact_match"),
}


def write_results(
    outcome: Outcome, to_label: list[dict[str, Any]], folder: RunFolder, board: TensorBoardLogger
) -> dict[str, Any]:
    model, corpus, dev, test, baselines, history, suspects = outcome
    rejection = None
    if (target := folder.config["target_precision"]) is not None:
        model, rejection = _with_precision(model, target)
        dev, test = dev.rejecting_below(model.threshold), test.rejecting_below(model.threshold)

    compared = {name: baseline.scores() for name, baseline in baselines.items()}
    for name in compared.keys() - {"transcripts"}:
        compared[name]["p_value"] = paired_p_value(test.wrong, baselines[name].wrong)
    metrics = {
        **speech_note(corpus.utterances),
        "dev": dev.scores,
        "test": test.scores,
        "test_cer_interval": error_interval(test.wrong),
        "baselines": compared,
        "rejection": rejection,
        **history,
    }
    split, shown = ("test", test) if corpus.test else ("dev", dev)
    found = {"suspects": suspects, "moved": moved_ngrams(model), "to_label": to_label}
    with folder.publishing(metrics) as results:
        save(model, results / contents.MODEL)
        write_json_lines(results / contents.PREDICTIONS, shown.rows())
        write_report(results / contents.REPORT, model, metrics, split, shown, **found)
        if to_label:
            write_json_lines(results / contents.TO_LABEL, to_label)
            log.info("%s lists the rows most worth labelling next", contents.TO_LABEL)
        _keep_synthetic_speech(corpus.test, results)
        _show_on_board(board, {"dev": dev, "test": test}, folder, metrics)
    return metrics


def _with_precision(model: Model, target: float) -> tuple[Model, dict[str, Any]]:
    """If it cannot be promised, the model is still worth saving, without a threshold."""
    model = replace(model)
    found: dict[str, Any] = {"target_precision": target, "threshold": None, "dev_coverage": None}
    try:
        found |= require_precision(model, target)
    except InputError as error:
        log.warning("warning: %s. The model is saved without a threshold.", error)
    return model, found | {"supported_precision": model.calibration.supported_precision()}


def _keep_synthetic_speech(test: list[Utterance], results: Path) -> None:
    """The user has no manifest of these recordings, and will want to try the model on some."""
    if test and all(each.synthetic and each.audio for each in test):
        write_json_lines(results / contents.SYNTHETIC_TEST, map(manifest_row, test))
        with buffering(results / contents.SYNTHETIC_EXAMPLE) as content:
            soundfile.write(content, *test[0].waveform(), format="WAV")


def _show_on_board(
    board: TensorBoardLogger,
    splits: dict[str, Evaluation],
    folder: RunFolder,
    metrics: Mapping[str, Any],
) -> None:
    iteration = metrics["best_iteration"]
    if metrics["dev"]["wer"] is not None:
        figure = wer_against_cer(metrics["iterations"], metrics.get("note"))
        board.experiment.add_figure("dev/wer_against_cer", figure, iteration, close=False)
    finals, settings = {}, folder.flat_config
    settings |= {key: printable(each) for key, each in settings.items() if isinstance(each, str)}
    for name, evaluation in splits.items():
        if evaluation.utterances:
            with missing_glyphs_allowed():
                figure = confusion_matrix(evaluation, name.title())
                board.experiment.add_figure(f"{name}/confusion", figure, iteration, close=False)
            finals[f"chosen/{name}_cer"] = evaluation.scores["cer"]
            settings |= speech_note(evaluation.utterances)
            scores: Mapping[str, Any] = evaluation.scores
            known = {key: scores[key] for key in FINAL_SCALARS[name] if scores.get(key) is not None}
            board.log_metrics({f"{name}/{key}": value for key, value in known.items()}, iteration)
    board.log_hyperparams(settings, finals)
    board.finalize("success")
