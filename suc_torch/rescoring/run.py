"""A rescoring run, from checked lists to a full run folder."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from suc_torch.data.overlap import transcripts_not_in, without_sentences_of, without_test_rows
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.evaluation.metrics import speech_note
from suc_torch.evaluation.word_errors import RescoringJudge, evaluate_rescorer
from suc_torch.files import write_json_lines
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.model.rescorer import Measured, Rescorer, TunedScores, hypotheses_of
from suc_torch.model.storage import save
from suc_torch.pipeline import contents
from suc_torch.pipeline.folder import RunFolder
from suc_torch.rescoring.hunting import hunt
from suc_torch.rescoring.report import write_report
from suc_torch.rescoring.settings import RescoreSettings
from suc_torch.rescoring.transcripts import TranscriptLM
from suc_torch.rescoring.tuning import Tuned, tune
from suc_torch.rescoring.tuning_lists import Floats

log = logging.getLogger(__name__)


def rescore(
    dev: list[Utterance],
    test: list[Utterance],
    settings: RescoreSettings,
    folder: RunFolder,
    device: torch.device,
) -> dict[str, Any]:
    """Tune on `dev` alone. Returns the contents of `metrics.json`."""
    normalise = Normaliser(settings.language)
    dev = without_test_rows(dev, test, "dev")
    judge = RescoringJudge(dev, normalise)
    if len(dev) < 2 or not judge.words:
        raise InputError("cross-validation needs two dev lists or more, and words in their text")
    (lm, lines), transcripts = settings.lm.read(), None
    if settings.lm.order and not lm:
        extra_text = without_sentences_of({"dev": dev, "test": test}, lines, normalise)
        said = [text and normalise(text) for text in transcripts_not_in(test, dev)]
        transcripts = TranscriptLM(said, extra_text, settings.lm.order)
    elif lines:
        raise InputError("lm.text needs an lm.order")
    features = SentenceFeatures(settings.features, settings.language, cache_dir=settings.cache_dir)
    tuned_scores = TunedScores.of(list(map(hypotheses_of, dev)))
    lm = transcripts.whole() if transcripts else lm
    untuned = Rescorer(normalise, features, lm, tuned_scores).to(device)
    features.check()

    log.info("Measuring %d features of %d lists", len(untuned.names), len(dev))
    measured = untuned.measure(dev)
    hunted = _hunt(untuned, dev, measured)
    tuned = tune(untuned, dev, measured, judge, transcripts, settings)
    scores, predictions = evaluate_rescorer(tuned.model, test)
    metrics = {**speech_note(dev + test), **_account(tuned, judge), "test": scores}

    with folder.publishing(metrics) as results:
        save(tuned.model, results / contents.MODEL)
        write_json_lines(results / contents.PREDICTIONS, predictions)
        write_json_lines(results / contents.HUNTED, hunted)
        write_report(results / contents.REPORT, metrics, hunted)
    return metrics


def _hunt(model: Rescorer, dev: Sequence[Utterance], measured: Measured) -> list[dict[str, Any]]:
    transcripts = [each.text or "" for each in dev]
    references = model.features(list(map(model.normalise, transcripts)), transcripts)
    columns = [column for family in model.features.families for column in model.columns[family]]
    return hunt(dev, model.features.names, references, measured.values[:, columns], measured.ragged)


def _account(tuned: Tuned, judge: RescoringJudge) -> dict[str, Any]:
    scores = judge.scores
    steps = [
        {"families": list(families), "penalty": penalty, **scores(errors)}
        for families, penalty, errors in tuned.trials
    ]
    return {
        "kept_baseline": not len(tuned.solutions),
        "dev": scores(tuned.errors[0]),
        "cross_validation": steps[-1],
        "selection": [{key: step[key] for key in ("families", "penalty", "wer")} for step in steps],
        "starts": [scores(errors)["wer"] for errors in tuned.errors[: len(tuned.solutions)]],
        "weights": _weights(tuned.model, tuned.solutions),
    }


def _weights(model: Rescorer, solutions: Floats) -> list[dict[str, Any]]:
    """Only a solution's direction matters, so each is scaled to length 1 to be compared."""
    shares = solutions / np.linalg.norm(solutions, axis=1, keepdims=True).clip(min=1e-12)
    rows = [
        {"feature": name, "weight": weight, "standardised": column}
        for name, weight, column in zip(
            model.names, model.weights.tolist(), shares.T.tolist(), strict=True
        )
        if any(column)
    ]
    return sorted(rows, key=lambda row: -abs(row["standardised"][0]))
