"""What the classifier achieves without N-best lists: the paper's Table II."""

from typing import Any

from suc_torch.data.utterance import Hypothesis
from suc_torch.evaluation.metrics import Evaluation, classification_error_rate
from suc_torch.model.model import Model


def baselines(untrained: Model, test: Evaluation) -> dict[str, dict[str, Any]]:
    """The initial classifier on the reference transcripts, and on the first 1-best."""
    transcribed = [utterance for utterance in test.utterances if utterance.text is not None]
    on_transcripts = untrained.classify([[Hypothesis(each.text or "")] for each in transcribed])
    on_first_guess = untrained.classify([nbest[:1] for nbest in test.lists])
    return {
        "transcripts": {
            "cer": classification_error_rate(transcribed, on_transcripts),
            "wer": 0.0 if transcribed else None,
        },
        "cascade": {
            "cer": classification_error_rate(test.utterances, on_first_guess),
            "wer": test.scores["wer"],
        },
    }
