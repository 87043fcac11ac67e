"""The model folder: JSON, safetensors and ARPA. Nothing in it is code or pickle."""

import json
from os import PathLike
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load as load_tensors
from safetensors.torch import save as serialise_tensors

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.recogniser import DecoderSettings, Recogniser
from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.data.text import Normaliser
from suc_torch.errors import InputError, first_line
from suc_torch.files import read_text, replacing, write_json
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import NgramTrie
from suc_torch.model.discriminant import DecisionRule, Discriminant
from suc_torch.model.model import Model

FORMAT_VERSION = 1
DESCRIPTION, TENSORS, ARPA = "model.json", "model.safetensors", "lm.arpa"


class _Description(BaseModel):
    format_version: int
    labels: list[str]
    acoustic_model: str
    acoustic_revision: str | None
    normaliser: Normaliser
    decoder: DecoderSettings
    decision_rule: DecisionRule
    lm_vocabulary: list[str]
    classifier_vocabulary: list[str]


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
        lm_vocabulary=discriminant.lm.vocabulary,
        classifier_vocabulary=discriminant.classifier.trie.vocabulary,
    )
    tensors = discriminant.state_dict() | {
        "lm.keys": torch.tensor(discriminant.lm.trie.longer_keys),
        "classifier.keys": torch.tensor(discriminant.classifier.trie.longer_keys),
    }
    with replacing(folder) as scratch:
        write_json(scratch / DESCRIPTION, description.model_dump())
        (scratch / TENSORS).write_bytes(serialise_tensors(tensors))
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
    lm = NgramLM(NgramTrie(saved.lm_vocabulary, tensors.pop("lm.keys").numpy()))
    features = NgramTrie(saved.classifier_vocabulary, tensors.pop("classifier.keys").numpy())
    classifier = MaxEntClassifier(features, len(saved.labels))
    discriminant = Discriminant(lm, classifier, tensors["weights"])
    discriminant.load_state_dict(tensors)
    acoustic_model = AcousticModel(saved.acoustic_model, saved.acoustic_revision)
    recogniser = Recogniser(acoustic_model, lm, saved.decoder)
    return Model(saved.labels, saved.normaliser, recogniser, discriminant, saved.decision_rule)
