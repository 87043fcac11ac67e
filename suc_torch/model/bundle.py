"""A model folder that also holds its pretrained networks, and so needs no download."""

import os
import shutil
import tempfile
from pathlib import Path

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.errors import InputError
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.model.storage import place_of_copy, save


def export(model: Model | Rescorer, folder: Path) -> None:
    """The folder must be new or empty. It appears only once it is whole."""
    if os.path.lexists(folder) and (
        folder.is_symlink() or folder.is_file() or any(folder.iterdir())
    ):
        raise InputError(f"{folder} is in use; choose another output_dir")
    # Using the model fetches exactly the files that it needs.
    model.predict(nbest=["ready"])
    if isinstance(model, Model) and not model.recogniser.acoustic_model.refusal:
        model.prepare_to_listen()
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".suc-", dir=folder.absolute().parent) as scratch:
        staged = Path(scratch, "model")
        for checkpoint in model.checkpoints():
            if not (isinstance(checkpoint, AcousticModel) and checkpoint.refusal):
                files, target = checkpoint.files(), place_of_copy(staged, checkpoint)
                target.mkdir(parents=True, exist_ok=True)
                for file in files:
                    shutil.copyfile(file, target / file.name)
        save(model, staged)
        if folder.exists():
            folder.rmdir()
        staged.rename(folder)
