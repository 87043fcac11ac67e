"""Each kind of model, taken apart into JSON values and tensors, and put together again."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.recogniser import DecoderSettings, Recogniser
from suc_torch.classifiers.base import Classifier
from suc_torch.classifiers.encoder import EncoderClassifier
from suc_torch.classifiers.linear import LinearClassifier
from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.classifiers.network import NgramNetwork
from suc_torch.data.bags import Bags
from suc_torch.data.text import Normaliser
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import NgramTrie
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.model.discriminant import DecisionRule, Discriminant
from suc_torch.model.experts import AcousticExpert, ListExpert, ListFeatures
from suc_torch.model.fusion import Fusion
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer, TunedScores
from suc_torch.model.scores import ScoreReader

CLASSIFIERS: dict[str, type[Classifier]] = {
    "maxent": MaxEntClassifier,
    "network": NgramNetwork,
    "encoder": EncoderClassifier,
}

Tensors = dict[str, Tensor]


class _Description(BaseModel):
    normaliser: Normaliser
    features: dict[str, Any]
    feature_revisions: dict[str, str]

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
        lm = _empty_lm(self.lm_vocabulary, tensors) if self.lm_vocabulary else None
        model = Rescorer(self.normaliser, self._sentence_features(), lm, self.tuned_scores)
        if model.names != self.names:
            raise ValueError("its features do not match their weights")
        model.load_state_dict(tensors)
        return model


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
    threshold: float
    classifier_kind: str
    classifier: dict[str, Any]
    lm_vocabulary: list[str]
    list_features: ListFeatures | None

    @classmethod
    def of(cls, model: Model) -> tuple[Self, Tensors]:
        discriminant, recogniser = model.discriminant, model.recogniser
        kinds = {kind: name for name, kind in CLASSIFIERS.items()}
        description = cls(
            normaliser=model.normalise,
            features=discriminant.features.choices,
            feature_revisions=discriminant.features.revisions,
            labels=model.labels,
            acoustic_model=recogniser.acoustic_model.name,
            acoustic_revision=recogniser.acoustic_model.pinned_revision,
            acoustic_adapts=recogniser.acoustic_model.adapts,
            decoder=recogniser.settings,
            score_reader=model.score_reader,
            decision_rule=model.decision_rule,
            hypotheses=model.hypotheses,
            threshold=model.threshold,
            classifier_kind=kinds[type(discriminant.classifier)],
            classifier=discriminant.classifier.describe(),
            lm_vocabulary=discriminant.lm.vocabulary,
            list_features=model.list_expert.features if model.list_expert else None,
        )
        arrays = {f"fusion.{name}": array for name, array in vars(model.fusion).items()}
        arrays["lm.keys"] = discriminant.lm.trie.longer_keys
        if model.list_expert:
            weights = model.list_expert.classifier.weights._asdict()
            arrays |= {f"list_expert.{name}": array for name, array in weights.items()}
        if model.acoustic_expert:
            arrays["acoustic_expert"] = model.acoustic_expert.weights
        return description, discriminant.state_dict() | _as_tensors(arrays)

    def build(self, tensors: Tensors) -> Model:
        def take(name: str) -> Any:
            return tensors.pop(name).numpy()

        lm = _empty_lm(self.lm_vocabulary, tensors)
        acoustic_model = AcousticModel.saved(
            self.acoustic_model,
            self.acoustic_revision,
            self.normaliser.language,
            self.acoustic_adapts,
        )
        classifier = CLASSIFIERS[self.classifier_kind](**self.classifier)
        list_expert = None
        if self.list_features:
            weights = Bags(*(take(f"list_expert.{name}") for name in Bags._fields))
            weights.check(len(self.list_features), len(self.labels))
            list_expert = ListExpert(
                self.list_features, LinearClassifier(weights, len(self.labels))
            )
        model = Model(
            self.labels,
            self.normaliser,
            Recogniser(acoustic_model, lm, self.decoder),
            Discriminant(lm, classifier, tensors["weights"], self._sentence_features()),
            self.score_reader,
            self.decision_rule,
            self.hypotheses,
            list_expert,
            AcousticExpert(take("acoustic_expert")) if "acoustic_expert" in tensors else None,
            Fusion(*(take(f"fusion.{name}") for name in Fusion.__dataclass_fields__)),
            self.threshold,
        )
        model.discriminant.load_state_dict(tensors)
        return model


def _as_tensors(arrays: Mapping[str, NDArray[Any]]) -> Tensors:
    return {name: torch.tensor(array).contiguous() for name, array in arrays.items()}


def _empty_lm(vocabulary: list[str], tensors: Tensors) -> NgramLM:
    return NgramLM(NgramTrie(vocabulary, tensors.pop("lm.keys").numpy()))
