"""The chosen families of features, measured together and cached."""

import hashlib
import json
import math
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.caching import cached_arrays
from suc_torch.errors import InputError, first_line
from suc_torch.lm.whole_sentence.causal import CausalLM
from suc_torch.lm.whole_sentence.coherence import Coherence
from suc_torch.lm.whole_sentence.counts import COUNTED, letters, word_frequency
from suc_torch.lm.whole_sentence.sentence import Sentence
from suc_torch.precision import precision_name
from suc_torch.pretrained import Checkpoint
from suc_torch.progress import in_chunks

PRETRAINED: dict[str, type[CausalLM | Coherence]] = {"coherence": Coherence, "causal_lm": CausalLM}
TARGET = "_target_"
SENTENCES_AT_ONCE = 2048
# Part of each cache key: change it whenever a built-in feature changes.
VERSION = 1

Values = NDArray[np.float32]


class Family(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def __call__(self, sentences: Sequence[Sentence]) -> Values:
        """Returns: (sentences, names)."""


class FunctionFamily(NamedTuple):
    """One feature, from a function of a sentence."""

    names: tuple[str]
    function: Callable[[Sentence], float]

    def __call__(self, sentences: Sequence[Sentence]) -> Values:
        return np.array(list(map(self._value, sentences)), np.float32)[:, None]

    def _value(self, sentence: Sentence) -> float:
        place = f"features.{self.names[0]}, on {sentence!r:.60}"
        try:
            value = float(self.function(sentence))
        except Exception as error:  # It may be the user's code.
            raise InputError(f"{place}: {type(error).__name__}: {first_line(error)}") from error
        if not abs(value) < math.sqrt(np.finfo(np.float32).max):
            raise InputError(f"{place}: {value} is not a usable number")
        return value


PLAIN: dict[str, Family] = {
    **COUNTED,
    "word_frequency": FunctionFamily(("word frequency",), word_frequency),
    "letters": FunctionFamily(("letters",), letters),
}


class SentenceFeatures:
    """The fᵢ(s) of the exponential LM.

    Args:
        choices: By family: True for one of PLAIN; a checkpoint's name for one of PRETRAINED; or a
            user's function, as its `_target_` and any further arguments. False or None omits it.
        revisions: What each checkpoint's revision must be; by default, any.
        cache_dir: Where to keep the values of the built-in families, if anywhere.
    """

    def __init__(
        self,
        choices: Mapping[str, Any],
        language: str = "en",
        revisions: Mapping[str, str] | None = None,
        cache_dir: Path | None = None,
    ) -> None:
        self.choices = {name: choice for name, choice in choices.items() if choice}
        self.language, self.cache_dir = language, cache_dir
        self.families: dict[str, Family] = {}
        self.checkpoints: dict[str, Checkpoint] = {}
        for name, choice in self.choices.items():
            if name in PRETRAINED and isinstance(choice, str):
                checkpoint = Checkpoint(f"features.{name}", choice, (revisions or {}).get(name))
                self.checkpoints[name], self.choices[name] = checkpoint, checkpoint.name
                self.families[name] = PRETRAINED[name](checkpoint)
            else:
                self.families[name] = _plain_family(name, choice)
        self.names = [name for family in self.families.values() for name in family.names]

    @property
    def revisions(self) -> dict[str, str]:
        return {name: checkpoint.revision for name, checkpoint in self.checkpoints.items()}

    def check(self) -> None:
        """Fail now, if a checkpoint or a function is of no use."""
        for family in self.families.values():
            family([Sentence("one two three", language=self.language)])

    def only(self, families: Collection[str]) -> Self:
        """The networks are shared, not loaded again."""
        choices = {name: choice for name, choice in self.choices.items() if name in families}
        kept = type(self)(choices, self.language, cache_dir=self.cache_dir)
        kept.families = {name: self.families[name] for name in kept.families}
        kept.checkpoints = {name: self.checkpoints[name] for name in kept.checkpoints}
        return kept

    def to(self, device: str | torch.device) -> None:
        for checkpoint in self.checkpoints.values():
            checkpoint.to(device)

    def __call__(self, texts: Sequence[str], originals: Sequence[str]) -> Values:
        """Returns (texts, names), given each text both normalised and as it was written."""
        values = np.zeros((len(texts), len(self.names)), np.float32)
        if self.families:
            for rows in in_chunks(range(len(texts)), SENTENCES_AT_ONCE, "Sentence features"):
                sentences = [Sentence(texts[row], originals[row], self.language) for row in rows]
                values[rows] = np.hstack([self._measure(name, sentences) for name in self.families])
        return values

    def _measure(self, name: str, sentences: Sequence[Sentence]) -> Values:
        # There is no telling when a user's function has changed.
        if self.cache_dir is None or isinstance(self.choices[name], Mapping):
            return self.families[name](sentences)
        texts = [(each, each.original) for each in sentences]
        checkpoint = self.checkpoints.get(name)
        network = checkpoint and (checkpoint.revision, precision_name(checkpoint.device))
        key = json.dumps([VERSION, self.language, network, texts]).encode()
        path = self.cache_dir / "features" / name / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"
        return cached_arrays(path, lambda: {"values": self.families[name](sentences)})["values"]


def user_functions(choices: Mapping[str, Any]) -> list[str]:
    """The code that `SentenceFeatures` would import and call."""
    return [str(each.get(TARGET)) for each in choices.values() if isinstance(each, Mapping)]


def _plain_family(name: str, choice: Any) -> Family:
    if name in PLAIN and choice is True:
        return PLAIN[name]
    if name in PRETRAINED:
        raise InputError(f"features.{name} takes a Hugging Face name or a folder, or null")
    if name in PLAIN:
        raise InputError(f"features.{name} takes true or false")
    if not (isinstance(choice, Mapping) and TARGET in choice):
        raise InputError(
            f"features.{name} is none of {', '.join([*PLAIN, *PRETRAINED])}; "
            f"for one of your own, set features.{name}.{TARGET}=module.function"
        )
    arguments = dict(choice)
    target = str(arguments.pop(TARGET))
    try:
        return FunctionFamily((name,), partial(pkgutil.resolve_name(target), **arguments))
    except Exception as error:  # Importing runs the user's code.
        raise InputError(f"features.{name}: cannot use {target}: {first_line(error)}") from error
