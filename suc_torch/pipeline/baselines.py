"""What a classifier achieves without N-best lists, to set beside each result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.word_errors import percent, word_error_rates
from suc_torch.model.model import Model
from suc_torch.scorers.embedding import EmbeddingClassifier
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import Alone
from suc_torch.scorers.maxent import MaxEntClassifier
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.svm import ListSVM


class Baseline(NamedTuple):
    """`wrong` says which test rows it misclassified."""

    wrong: list[bool]
    wer: float | None

    def scores(self) -> dict[str, Any]:
        return {"cer": percent(sum(self.wrong), len(self.wrong)), "wer": self.wer}


def run_baselines(
    untrained: Model, examples: Examples, test: Sequence[Utterance], recognised: Sequence[Utterance]
) -> dict[str, Baseline]:
    """The paper's Table II, and classifiers trained on the 1-best, from the model's own rows.

    The classifier of transcripts is the initial maxent under the paper's recipe, otherwise an SVM.
    """
    if not test:
        return {name: Baseline([], None) for name in ("transcripts", "cascade", "one_best")}
    guesses = [each.texts[0] for each in examples.lists]
    best_known = [text or guess for text, guess in zip(examples.transcripts, guesses, strict=True)]
    prompts, scorers = [each.prompt for each in examples.lists], untrained.discriminant.by_name
    one_best = Examples.of_texts(guesses, examples.labels, examples.classes, prompts)
    on_transcripts: Scorer
    on_guesses = on_transcripts = ListSVM.fit(one_best, sharpness=1.0)
    if isinstance(scorers["classifier"], MaxEntClassifier) and "svm" not in scorers:
        on_transcripts = scorers["classifier"]
    elif best_known != guesses:
        typed = Examples.of_texts(best_known, examples.labels, examples.classes, prompts)
        on_transcripts = ListSVM.fit(typed, sharpness=1.0)

    def wrong(scorer: Scorer, rows: Sequence[Utterance], texts: list[str]) -> list[bool]:
        said = list(map(untrained.normalise, texts))
        prompts = [untrained.normalise(row.context or "") for row in rows]
        given = Examples.of_texts(said, np.zeros(len(rows), int), examples.classes, prompts)
        scores = Alone(scorer, replace(given, device=untrained.discriminant.device)).scores()
        chosen = (untrained.labels[number] for number in scores.argmax(axis=1))
        return [label != row.label for label, row in zip(chosen, rows, strict=True)]

    lists = [each.nbest or [] for each in recognised]
    heard = [nbest[0].text if nbest else "" for nbest in lists]
    wer = word_error_rates(test, [nbest[:1] for nbest in lists], untrained.normalise)[0]
    transcribed = [row for row in test if row.text is not None]
    transcripts = [row.text or "" for row in transcribed]
    baselines = {
        "transcripts": Baseline(
            wrong(on_transcripts, transcribed, transcripts), 0.0 if transcripts else None
        ),
        "cascade": Baseline(wrong(on_transcripts, test, heard), wer),
        "one_best": Baseline(wrong(on_guesses, test, heard), wer),
    }
    if untrained.embedding:
        on_embeddings = EmbeddingClassifier.fit(one_best, untrained.embedding.embedder, 1.0)
        baselines["embedding"] = Baseline(wrong(on_embeddings, test, heard), wer)
    return baselines
