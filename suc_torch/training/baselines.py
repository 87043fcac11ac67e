"""What a classifier achieves without N-best lists, to set beside each result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.word_errors import percent, word_error_rates
from suc_torch.lm.trie import Indices
from suc_torch.model.model import Model
from suc_torch.training.examples import Examples, only_text
from suc_torch.training.experts import fit_list_expert, list_features

TextClassifier = Callable[[Sequence[str]], Indices]


class Baseline(NamedTuple):
    """`wrong` says which test rows it misclassified."""

    wrong: list[bool]
    wer: float | None

    def scores(self) -> dict[str, Any]:
        return {"cer": percent(sum(self.wrong), len(self.wrong)), "wer": self.wer}


def run_baselines(
    untrained: Model, examples: Examples, test: Sequence[Utterance], recognised: Sequence[Utterance]
) -> dict[str, Baseline]:
    """The paper's Table II, and a classifier trained on the 1-best.

    The classifier of transcripts is the initial one if that is maxent. The others start from
    nothing, so a linear SVM stands in for them.
    """
    if not test:
        return {name: Baseline([], None) for name in ("transcripts", "cascade", "one_best")}
    first_guesses = [each.texts[0] for each in examples.lists]
    best_known = [
        text or guess for text, guess in zip(examples.transcripts, first_guesses, strict=True)
    ]
    on_guesses = on_transcripts = _fit_svm(first_guesses, examples.labels, len(untrained.labels))
    if isinstance(classifier := untrained.discriminant.classifier, MaxEntClassifier):
        on_transcripts = _linear(classifier)
    elif best_known != first_guesses:
        on_transcripts = _fit_svm(best_known, examples.labels, len(untrained.labels))

    def wrong(classify: TextClassifier, rows: Sequence[Utterance], texts: list[str]) -> list[bool]:
        guesses = classify(list(map(untrained.normalise, texts))).tolist() if texts else []
        return [untrained.labels[n] != row.label for n, row in zip(guesses, rows, strict=True)]

    lists = [each.nbest or [] for each in recognised]
    heard = [nbest[0].text if nbest else "" for nbest in lists]
    wer = word_error_rates(test, [nbest[:1] for nbest in lists], untrained.normalise)[0]
    transcribed = [row for row in test if row.text is not None]
    transcripts = [row.text or "" for row in transcribed]
    return {
        "transcripts": Baseline(
            wrong(on_transcripts, transcribed, transcripts), 0.0 if transcripts else None
        ),
        "cascade": Baseline(wrong(on_transcripts, test, heard), wer),
        "one_best": Baseline(wrong(on_guesses, test, heard), wer),
    }


def _fit_svm(texts: Sequence[str], labels: Indices, classes: int) -> TextClassifier:
    examples = Examples(list(map(only_text, texts)), labels, [None] * len(texts))
    expert = fit_list_expert(examples, list_features(examples), classes)
    return lambda new: expert(list(map(only_text, new))).argmax(axis=1)


def _linear(classifier: MaxEntClassifier) -> TextClassifier:
    return lambda new: classifier.scores(classifier.count(new)).argmax(axis=1)
