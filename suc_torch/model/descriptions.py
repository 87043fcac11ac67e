"""Each kind of model, taken apart into JSON values and tensors, and put together again."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.adapters import Adapters
from suc_torch.asr.recogniser import DecoderSettings, Recogniser
from suc_torch.data.text import Normaliser
from suc_torch.lm.embedder import SentenceEmbedder
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import NgramTrie
from suc_torch.lm.whole_sentence.features import SentenceFeatures, user_functions
from suc_torch.model.calibration import Calibration
from suc_torch.model.decision import DecisionRule
from suc_torch.model.discriminant import Discriminant
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer, TunedScores
from suc_torch.model.scope import Scope
from suc_torch.nbest.scores import ScoreReader
from suc_torch.scorers.catalogue import BUILT_IN, scorer_class, type_name
from suc_torch.scorers.text_features import TextFeatures
from suc_torch.slots.description import SlotsDescription

SHARED_NAMES: dict[type, str] = {
    NgramTrie: "trie",
    SentenceFeatures: "sentence_features",
    SentenceEmbedder: "embedder",
}

Tensors = dict[str, Tensor]


class _Description(BaseModel):
    normaliser: Normaliser
    features: dict[str, Any]
    feature_revisions: dict[str, str]

    def user_code(self) -> list[str]:
        """What loading would import and run."""
        return user_functions(self.features)

    def _sentence_features(self) -> SentenceFeatures:
        return SentenceFeatures(self.features, self.normaliser.language, self.feature_revisions)


class RescorerDescription(_Description):
    kind: Literal["rescorer"] = "rescorer"
    names: list[str]
    lm_vocabulary: list[str] | None
    tuned_scores: TunedScores | None

    @classmethod
    def of(cls, model: Rescorer) -> tuple[Self, Tensors]:
        description = cls(
            normaliser=model.normalise,
            features=model.features.choices,
            feature_revisions=model.features.revisions,
            names=model.names,
            lm_vocabulary=model.lm.vocabulary if model.lm else None,
            tuned_scores=model.tuned_scores,
        )
        arrays = {"lm.keys": model.lm.trie.longer_keys} if model.lm else {}
        return description, model.state_dict() | _as_tensors(arrays)

    def build(self, tensors: Tensors) -> Rescorer:
        lm = NgramLM(_trie(self.lm_vocabulary, tensors)) if self.lm_vocabulary else None
        model = Rescorer(self.normaliser, self._sentence_features(), lm, self.tuned_scores)
        if model.names != self.names:
            raise ValueError("its features do not match their weights")
        model.load_state_dict(tensors)
        return model


class ScorerDescription(BaseModel):
    """`shared` has the arguments that are not JSON, as the names that they are saved under."""

    type: str
    arguments: dict[str, Any]
    shared: dict[str, str]
    weights: list[float]


class ClassifierDescription(_Description):
    kind: Literal["classifier"] = "classifier"
    labels: list[str]
    acoustic_model: str
    acoustic_revision: str | None
    acoustic_adapts: bool
    decoder: DecoderSettings
    score_reader: ScoreReader
    decision_rule: DecisionRule
    hypotheses: int | None
    out_of_scope_label: str | None
    threshold: float
    scorers: dict[str, ScorerDescription]
    lm_vocabulary: list[str]
    embedder: dict[str, Any] | None
    text_features: dict[str, TextFeatures]
    slots: SlotsDescription | None = None

    @classmethod
    def of(cls, model: Model) -> tuple[Self, Tensors]:
        discriminant, recogniser = model.discriminant, model.recogniser
        shared: dict[str, Any] = {}
        scorers = {}
        for name, scorer in discriminant.by_name.items():
            names = {key: _share(value, shared) for key, value in scorer.arguments.items()}
            scorers[name] = ScorerDescription(
                type=type_name(type(scorer)),
                arguments={key: scorer.arguments[key] for key in names if names[key] is None},
                shared={key: each for key, each in names.items() if each},
                weights=discriminant.weights[name].tolist(),
            )
        slots, of_slots = None, Tensors()
        if model.slots and discriminant.ranker:
            slots, of_slots = SlotsDescription.of(model.slots, discriminant.ranker)
        features = shared.get("sentence_features", SentenceFeatures({}))
        description = cls(
            normaliser=model.normalise,
            features=features.choices,
            feature_revisions=features.revisions,
            labels=model.labels,
            acoustic_model=recogniser.acoustic_model.name,
            acoustic_revision=recogniser.acoustic_model.pinned_revision,
            acoustic_adapts=recogniser.acoustic_model.adapts,
            decoder=recogniser.settings,
            score_reader=model.score_reader,
            decision_rule=model.decision_rule,
            hypotheses=model.hypotheses,
            out_of_scope_label=model.out_of_scope_label,
            threshold=model.threshold,
            scorers=scorers,
            lm_vocabulary=recogniser.lm.vocabulary,
            embedder=shared["embedder"].describe() if "embedder" in shared else None,
            text_features={k: v for k, v in shared.items() if isinstance(v, TextFeatures)},
            slots=slots,
        )
        arrays = {"lm.keys": recogniser.lm.trie.longer_keys}
        for name, part in (("calibration", model.calibration), ("scope", model.scope)):
            arrays |= {
                f"{name}.{key}": value for key, value in (vars(part) if part else {}).items()
            }
        adapters = recogniser.acoustic_model.adapters.tensors
        arrays |= {f"adapters.{name}": each.numpy() for name, each in adapters.items()}
        of_scorers = discriminant.scorers.state_dict(prefix="scorers.")
        return description, of_scorers | of_slots | _as_tensors(arrays)

    def user_code(self) -> list[str]:
        types = (each.type for each in self.scorers.values())
        return super().user_code() + [name for name in types if name not in BUILT_IN]

    def build(self, tensors: Tensors) -> Model:
        def arrays_of(name: str, kind: Any) -> list[Any]:
            return [tensors.pop(f"{name}.{each.name}").numpy()[()] for each in fields(kind)]

        shared: dict[str, Any] = self.text_features | {
            "trie": _trie(self.lm_vocabulary, tensors),
            "sentence_features": self._sentence_features(),
            "embedder": self.embedder and SentenceEmbedder(**self.embedder),
        }
        scorers = {
            name: scorer_class(each.type)(
                **each.arguments, **{k: shared[v] for k, v in each.shared.items()}
            )
            for name, each in self.scorers.items()
        }
        slots, ranker = self.slots.build(tensors, self.normaliser) if self.slots else (None, None)
        weights = {name: each.weights for name, each in self.scorers.items()}
        discriminant = Discriminant(scorers, weights, ranker)
        adapted = [name for name in tensors if name.startswith("adapters.")]
        adapters = Adapters({name.removeprefix("adapters."): tensors.pop(name) for name in adapted})
        acoustic_model = AcousticModel.saved(
            self.acoustic_model,
            self.acoustic_revision,
            self.normaliser.language,
            self.acoustic_adapts,
        ).with_adapters(adapters)
        model = Model(
            self.labels,
            self.normaliser,
            Recogniser(acoustic_model, discriminant.language_model.lm, self.decoder.usable()),
            discriminant,
            self.score_reader,
            self.decision_rule,
            self.hypotheses,
            self.out_of_scope_label,
            Calibration(*arrays_of("calibration", Calibration)),
            Scope(*arrays_of("scope", Scope)) if "scope.examples" in tensors else None,
            self.threshold,
            slots,
        )
        discriminant.scorers.load_state_dict(
            {k.removeprefix("scorers."): v for k, v in tensors.items()}
        )
        return model


def _share(value: Any, shared: dict[str, Any]) -> str | None:
    """The name under which a scorer's argument is saved once for all; None if it is plain JSON."""
    if isinstance(value, TextFeatures):
        known = (name for name, each in shared.items() if each is value)
        name = next(known, f"text_features_{len(shared)}")
    elif (name := SHARED_NAMES.get(type(value), "")) == "":
        return None
    shared[name] = value
    return name


def _as_tensors(arrays: Mapping[str, Any]) -> Tensors:
    return {name: torch.tensor(np.asarray(array)).contiguous() for name, array in arrays.items()}


def _trie(vocabulary: list[str], tensors: Tensors) -> NgramTrie:
    return NgramTrie(vocabulary, tensors.pop("lm.keys").numpy())
