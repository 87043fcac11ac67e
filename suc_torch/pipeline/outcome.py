"""Stage 5. The test set, which no earlier stage has looked at."""

from typing import Any, NamedTuple

from suc_torch.data.corpus import Corpus
from suc_torch.evaluation.metrics import Evaluation, evaluate
from suc_torch.evaluation.word_errors import percent
from suc_torch.model.model import Model
from suc_torch.pipeline.baselines import Baseline, run_baselines
from suc_torch.pipeline.diagnosis import suspect_labels
from suc_torch.pipeline.joint import Trained
from suc_torch.pipeline.start import Start
from suc_torch.sharing import shared
from suc_torch.training.losses import MCE
from suc_torch.training.recipe import Recipe


class Outcome(NamedTuple):
    """`history` has the keys of `metrics.json` that say how the model came about."""

    model: Model
    corpus: Corpus
    dev: Evaluation
    test: Evaluation
    baselines: dict[str, Baseline]
    history: dict[str, Any]
    suspects: list[dict[str, Any]]


def judge(
    model: Model, dev: Evaluation, corpus: Corpus, start: Start, trained: Trained, recipe: Recipe
) -> Outcome:
    first_lists = shared(start.model.recogniser, corpus.test)
    at_start = evaluate(start.model, corpus.test, first_lists)
    has_new_lists = (recipe.lm_step or recipe.acoustic_step) and trained.best_iteration
    test = evaluate(model, corpus.test, None if has_new_lists else first_lists)
    stages = [
        {
            "name": "start",
            "dev_cer": trained.iterations[0]["dev"]["cer"],
            "test_cer": at_start.scores["cer"],
        },
        {
            "name": "mce" if isinstance(recipe.loss, MCE) else "joint",
            "dev_cer": dev.scores["cer"],
            "test_cer": test.scores["cer"],
        },
    ]
    history = {
        "stages": stages[: 1 + (len(trained.iterations) > 1)],
        "scorers": _scorers(model, start),
        "step_sizes": recipe.step_sizes,
        "best_iteration": trained.best_iteration,
        "iterations": trained.iterations,
    }
    baselines = run_baselines(start.model, start.learnt_from, corpus.test, first_lists)
    train = start.held_out.examples.take(start.held_out.splits[0].fitted)
    return Outcome(
        model,
        corpus,
        dev,
        test,
        baselines,
        history,
        suspect_labels(corpus.train, train, model.labels),
    )


def _scorers(model: Model, start: Start) -> list[dict[str, Any]]:
    """Each one's weights, and if it tells classes apart, its CER alone on dev."""
    is_dev = start.held_out.is_dev
    labels = start.held_out.labels[is_dev]
    alone = {
        name: percent((scores[is_dev].argmax(axis=1) != labels).sum(), len(labels))
        for name, scores in start.fitted.scores.items()
    }
    weights = model.discriminant.weight_values()
    return [
        {"name": name, "weights": weights[name], "dev_cer": alone.get(name)} for name in weights
    ]
