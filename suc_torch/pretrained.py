"""Loading checkpoints with transformers."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from suc_torch.errors import InputError, first_line

CHECKPOINT_SUFFIXES = (".json", ".safetensors", ".bin")


@contextmanager
def loading(what: str) -> Iterator[Any]:
    """Yield the `transformers` module, kept quiet, with its errors put in one line."""
    import transformers  # Takes seconds, and is not needed for emissions or N-best lists.

    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    # It reports each weight that only pre-training uses.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {what}: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


class Checkpoint:
    """A frozen pretrained model, at one revision. Nothing is loaded until it is needed.

    Args:
        setting: The key that names it, for error messages.
        name: A Hugging Face name, or a folder.
        revision: What its `revision` must be; by default, the newest.
    """

    def __init__(self, setting: str, name: str, revision: str | None = None) -> None:
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.what = f"{setting}={self.name}"
        self.pinned_revision = revision
        self.device = torch.device("cpu")
        self._network: Any = None

    @cached_property
    def revision(self) -> str:
        """The commit on the hub, or a digest of the folder's contents. Asking for it pins it."""
        if not Path(self.name).is_dir():
            self.pinned_revision = self.pinned_revision or self._newest_commit()
            return self.pinned_revision
        digest = hashlib.sha256()
        for path in sorted(Path(self.name).iterdir()):
            if path.suffix in CHECKPOINT_SUFFIXES:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        if self.pinned_revision not in (None, digest.hexdigest()):
            raise InputError(f"{self.what} has changed since training")
        self.pinned_revision = digest.hexdigest()
        return self.pinned_revision

    def to(self, device: str | torch.device) -> None:
        if torch.device(device) != self.device:
            self.device, self._network = torch.device(device), None

    def network(self, loader: str, prepare: Callable[[Any], None] | None = None) -> Any:
        """On the device. It is loaded in float32, and passed to `prepare`, once."""
        if self._network is None:
            network = self.load(loader, dtype=torch.float32).to(self.device).eval()
            network.requires_grad_(False)
            if prepare:
                prepare(network)
            self._network = network
        return self._network

    def load(self, loader: str, **options: Any) -> Any:
        """`loader` is a class of transformers, such as "AutoTokenizer"."""
        revision = self.revision
        with loading(self.what) as transformers:
            return getattr(transformers, loader).from_pretrained(
                self.name, revision=revision, trust_remote_code=False, **options
            )

    def _newest_commit(self) -> str:
        with loading(self.what) as transformers:
            # The hub's cache keeps each commit's files in a folder named after it.
            return Path(transformers.utils.cached_file(self.name, "config.json")).parent.name
