"""The names that kinds of scorer are saved under."""

import pkgutil

from suc_torch.errors import InputError, first_line
from suc_torch.scorers.embedding import EmbeddingClassifier
from suc_torch.scorers.encoder import EncoderClassifier
from suc_torch.scorers.language_model import LanguageModelScorer
from suc_torch.scorers.maxent import MaxEntClassifier
from suc_torch.scorers.measurements import RecogniserScorer, SpellingScorer, WordCountScorer
from suc_torch.scorers.network import NgramNetwork
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.sound import SoundScorer
from suc_torch.scorers.svm import ListSVM
from suc_torch.scorers.whole_sentence import WholeSentenceScorer

BUILT_IN: dict[str, type[Scorer]] = {
    "recogniser": RecogniserScorer,
    "lm": LanguageModelScorer,
    "words": WordCountScorer,
    "spelling": SpellingScorer,
    "sentence": WholeSentenceScorer,
    "maxent": MaxEntClassifier,
    "network": NgramNetwork,
    "encoder": EncoderClassifier,
    "svm": ListSVM,
    "embedding": EmbeddingClassifier,
    "sound": SoundScorer,
}


def type_name(kind: type[Scorer]) -> str:
    names = (name for name, each in BUILT_IN.items() if each is kind)
    return next(names, f"{kind.__module__}.{kind.__qualname__}")


def scorer_class(name: str) -> type[Scorer]:
    """A user's own is named by its module and class, which this imports."""
    try:
        kind = BUILT_IN.get(name) or pkgutil.resolve_name(name)
    except Exception as error:  # Importing runs the user's code.
        raise InputError(f"cannot import the scorer {name}: {first_line(error)}") from error
    if not (isinstance(kind, type) and issubclass(kind, Scorer)):
        raise InputError(f"{name} is no subclass of suc_torch.Scorer")
    return kind
