"""The model folder: JSON, safetensors and ARPA. Nothing in it is code or pickle."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load as load_tensors
from safetensors.torch import save as serialise_tensors

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.recogniser import DecoderSettings, Recogniser
from suc_torch.classifiers.base import Classifier
from suc_torch.classifiers.encoder import EncoderClassifier
from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.classifiers.network import NgramNetwork
from suc_torch.data.text import Normaliser
from suc_torch.errors import InputError, first_line
from suc_torch.files import read_text, replacing, write_text
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import NgramTrie
from suc_torch.model.discriminant import DecisionRule, Discriminant
from suc_torch.model.experts import AcousticExpert, ListExpert, ListFeatures
from suc_torch.model.fusion import Fusion
from suc_torch.model.model import Model

FORMAT_VERSION = 1
DESCRIPTION, TENSORS, ARPA = "model.json", "model.safetensors", "lm.arpa"
CLASSIFIERS: dict[str, type[Classifier]] = {
    "maxent": MaxEntClassifier,
    "network": NgramNetwork,
    "encoder": EncoderClassifier,
}


class _Description(BaseModel):
    format_version: int
    labels: list[str]
    acoustic_model: str
    acoustic_revision: str | None
    normaliser: Normaliser
    decoder: DecoderSettings
    decision_rule: DecisionRule
    hypotheses: int | None
    threshold: float
    classifier_kind: str
    classifier: dict[str, Any]
    lm_vocabulary: list[str]
    list_features: ListFeatures | None


def save(model: Model, folder: Path) -> None:
    discriminant, recogniser = model.discriminant, model.recogniser
    description = _Description(
        format_version=FORMAT_VERSION,
        labels=model.labels,
        acoustic_model=recogniser.acoustic_model.name,
        acoustic_revision=recogniser.acoustic_model.pinned_revision,
        normaliser=model.normalise,
        decoder=recogniser.settings,
        decision_rule=model.decision_rule,
        hypotheses=model.hypotheses,
        threshold=model.threshold,
        classifier_kind={kind: name for name, kind in CLASSIFIERS.items()}[
            type(discriminant.classifier)
        ],
        classifier=discriminant.classifier.describe(),
        lm_vocabulary=discriminant.lm.vocabulary,
        list_features=model.list_expert.features if model.list_expert else None,
    )
    arrays = {f"fusion.{name}": array for name, array in vars(model.fusion).items()}
    arrays["lm.keys"] = discriminant.lm.trie.longer_keys
    for name in ("list_expert", "acoustic_expert"):
        if expert := getattr(model, name):
            arrays[name] = expert.weights
    tensors = {name: torch.tensor(array).contiguous() for name, array in arrays.items()}
    with replacing(folder) as scratch:
        write_text(scratch / DESCRIPTION, description.model_dump_json())
        (scratch / TENSORS).write_bytes(serialise_tensors(discriminant.state_dict() | tensors))
        discriminant.lm.to_arpa(scratch / ARPA)


def load(model_dir: str | PathLike[str], device: str | torch.device = "cpu") -> Model:
    """Open a model folder, or the folder of the run that made it.

    The acoustic model is loaded when the first recording comes.
    """
    folder = Path(model_dir)
    if (folder / "model" / DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder}: not a model folder, since it has no {DESCRIPTION}")
    try:
        model = _read(folder)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError, OSError, SafetensorError) as error:
        raise InputError(f"{folder}: the model is damaged ({first_line(error)})") from error
    return model.to(device)


def _read(folder: Path) -> Model:
    fields = json.loads(read_text(folder / DESCRIPTION))
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder}: the model has format_version {fields['format_version']}, and this "
            f"suc-torch reads up to {FORMAT_VERSION}; upgrade suc-torch"
        )
    saved = _Description(**fields)
    tensors = load_tensors((folder / TENSORS).read_bytes())

    def take(name: str) -> Any:
        return tensors.pop(name).numpy()

    lm = NgramLM(NgramTrie(saved.lm_vocabulary, take("lm.keys")))
    acoustic_model = AcousticModel(
        saved.acoustic_model, saved.acoustic_revision, saved.normaliser.language
    )
    classifier = CLASSIFIERS[saved.classifier_kind](**saved.classifier)
    model = Model(
        saved.labels,
        saved.normaliser,
        Recogniser(acoustic_model, lm, saved.decoder),
        Discriminant(lm, classifier, tensors["weights"]),
        saved.decision_rule,
        saved.hypotheses,
        ListExpert(saved.list_features, take("list_expert")) if saved.list_features else None,
        AcousticExpert(take("acoustic_expert")) if "acoustic_expert" in tensors else None,
        Fusion(*(take(f"fusion.{name}") for name in Fusion.__dataclass_fields__)),
        saved.threshold,
    )
    model.discriminant.load_state_dict(tensors)
    return model
