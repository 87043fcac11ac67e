"""The model folder: JSON, safetensors and ARPA. Nothing in it is code or pickle."""

import json
from os import PathLike
from pathlib import Path, PureWindowsPath

import torch
from safetensors import SafetensorError
from safetensors.torch import load as load_tensors
from safetensors.torch import save as serialise_tensors

from suc_torch.errors import InputError, first_line
from suc_torch.files import read_text, replacing, write_text
from suc_torch.lm.ngram import NgramLM
from suc_torch.model.descriptions import ClassifierDescription, RescorerDescription
from suc_torch.model.migrations import from_format_1
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.pretrained import Checkpoint

FORMAT_VERSION = 2
DESCRIPTION, TENSORS, ARPA = "model.json", "model.safetensors", "lm.arpa"
KINDS: dict[str, type[ClassifierDescription | RescorerDescription]] = {
    "classifier": ClassifierDescription,
    "rescorer": RescorerDescription,
}


def save(model: Model | Rescorer, folder: Path) -> None:
    description: ClassifierDescription | RescorerDescription
    lm: NgramLM | None
    if isinstance(model, Model):
        (description, tensors), lm = ClassifierDescription.of(model), model.recogniser.lm
    else:
        (description, tensors), lm = RescorerDescription.of(model), model.lm
    fields = {"format_version": FORMAT_VERSION, **description.model_dump()}
    with replacing(folder / TENSORS) as scratch:
        scratch.write_bytes(serialise_tensors(tensors))
    if lm:
        lm.to_arpa(folder / ARPA)
    write_text(folder / DESCRIPTION, json.dumps(fields, ensure_ascii=False))


def load(
    model_dir: str | PathLike[str], device: str | torch.device = "cpu", *, trust_code: bool = False
) -> Model | Rescorer:
    """Open a model folder, or the folder of the run that made it.

    Pretrained networks, such as the acoustic model, are loaded when they are first needed.

    Args:
        trust_code: Whether to import and call the user's features and scorers that it names.
    """
    folder = Path(model_dir)
    if (folder / "model" / DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder}: not a model folder, since it has no {DESCRIPTION}")
    try:
        model = _read(folder, trust_code)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError, OSError, SafetensorError) as error:
        raise InputError(f"{folder}: the model is damaged ({first_line(error)})") from error
    for checkpoint in model.checkpoints():
        if checkpoint.pinned_revision and (copy := place_of_copy(folder, checkpoint)).is_dir():
            checkpoint.copy = copy.resolve()
    return model.to(device)


def place_of_copy(folder: Path, checkpoint: Checkpoint) -> Path:
    """Where an exported model keeps a pretrained network."""
    name = f"{PureWindowsPath(checkpoint.name).name}-{checkpoint.pinned_revision:.12}"
    return folder / "pretrained" / name


def _read(folder: Path, trust_code: bool) -> Model | Rescorer:
    fields = json.loads(read_text(folder / DESCRIPTION))
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder}: the model has format_version {fields['format_version']}, and this "
            f"suc-torch reads up to {FORMAT_VERSION}; upgrade suc-torch"
        )
    tensors = load_tensors((folder / TENSORS).read_bytes())
    if fields["format_version"] == 1:
        fields, tensors = from_format_1(fields, tensors)
    description = KINDS[fields["kind"]](**fields)
    if (code := description.user_code()) and not trust_code:
        raise InputError(
            f"{folder}: the model would run {', '.join(code)}; if you trust it, add trust_code=true"
        )
    return description.build(tensors)
