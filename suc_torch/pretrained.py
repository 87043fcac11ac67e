"""Loading checkpoints with transformers."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from suc_torch.errors import InputError, first_line

log = logging.getLogger(__name__)

CHECKPOINT_SUFFIXES = (".json", ".safetensors", ".bin")
COPIED_SUFFIXES = (*CHECKPOINT_SUFFIXES, ".txt", ".model", ".md")
# A checkpoint may lack these weights, which we never use.
UNUSED_WEIGHTS = ("masked_spec_embed", "pooler.")


@contextmanager
def quietly() -> Iterator[Any]:
    """Yield the `transformers` module, which would report each weight of pre-training."""
    import transformers  # Takes seconds, and is not needed for emissions or N-best lists.

    its_log = transformers.logging
    verbosity, had_bars = its_log.get_verbosity(), its_log.is_progress_bar_enabled()
    its_log.set_verbosity_error()
    its_log.disable_progress_bar()
    try:
        yield transformers
    finally:
        its_log.set_verbosity(verbosity)
        if had_bars:
            its_log.enable_progress_bar()


def cache_first[T](fetch: Callable[..., T], what: str) -> T:
    """Call a function of the hub's, and let it use the network only if the cache will not do."""
    # The hub, its HTTP client and each kind of file have errors of their own.
    with suppress(Exception):
        return fetch(local_files_only=True)
    try:
        return fetch(local_files_only=False)
    except Exception as error:
        raise InputError(f"cannot load {what}: {first_line(error)}") from error


def encoder_loader(config: Any) -> str:
    """The class of transformers that loads a text encoder, without the decoder of a T5."""
    return "AutoModelForTextEncoding" if "t5" in config.model_type else "AutoModel"


class Checkpoint:
    """A frozen pretrained model, at one revision. Nothing is loaded until it is needed.

    Args:
        setting: The key that names it, for error messages.
        name: A Hugging Face name, or a folder.
        revision: What its `revision` must be; by default, the cached one, or else the newest.

    Attributes:
        copy: A folder that holds its files at that revision, to be read in place of `name`.
    """

    def __init__(self, setting: str, name: str, revision: str | None = None) -> None:
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.what = f"{setting}={self.name}"
        self.pinned_revision = revision
        self.copy: Path | None = None
        self.device = torch.device("cpu")
        self._network: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy loads a network of its own. One laid out for a CPU cannot be pickled."""
        return vars(self) | {"_network": None}

    @cached_property
    def revision(self) -> str:
        """The commit on the hub, or a digest of the folder's contents. Asking for it pins it."""
        if self.copy or not Path(self.name).is_dir():
            self.pinned_revision = self.pinned_revision or self._main_commit()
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

    @property
    def source(self) -> str:
        """What transformers is to load."""
        return str(self.copy or self.name)

    def files(self) -> list[Path]:
        """Those at hand that loading may read. Of a hub's, that is the ones it has read."""
        folder = self.fetch(partial(self._file, "config.json")).parent
        found = [path for path in sorted(folder.iterdir()) if path.suffix in COPIED_SUFFIXES]
        has_safetensors = any(path.match("model*.safetensors") for path in found)
        return [path for path in found if not (has_safetensors and path.match("pytorch_model*"))]

    def to(self, device: str | torch.device) -> None:
        if torch.device(device) != self.device:
            self.device, self._network = torch.device(device), None

    @cached_property
    def config(self) -> Any:
        return self.load("AutoConfig")

    def network(self, loader: str, prepare: Callable[[Any], None] | None = None) -> Any:
        """On the device. It is loaded in float32, and passed to `prepare`, once."""
        if self._network is None:
            network, report = self.load(loader, dtype=torch.float32, output_loading_info=True)
            self._check_weights(report["missing_keys"])
            network.to(self.device).eval().requires_grad_(False)
            if prepare:
                prepare(network)
            self._network = network
        return self._network

    def load(self, loader: str, **options: Any) -> Any:
        """`loader` is a class of transformers, such as "AutoTokenizer"."""
        return self.fetch(partial(self._from_pretrained, loader, **options))

    def fetch[T](self, function: Callable[..., T]) -> T:
        """Call a function of transformers that takes `revision` and `local_files_only`."""
        with quietly():
            return cache_first(partial(function, revision=self.revision), self.what)

    def settings_in(self, name: str) -> Any:
        """The contents of one of its JSON files, or None if it has no such file."""
        from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

        if Path(self.source).is_dir():
            path = Path(self.source, name)
            return json.loads(path.read_bytes()) if path.is_file() else None

        def is_known_to_lack_it() -> bool:
            found = try_to_load_from_cache(self.name, name, revision=self.revision)
            return found is _CACHED_NO_EXIST

        try:
            if not is_known_to_lack_it():
                return json.loads(self.fetch(partial(self._file, name)).read_bytes())
        except InputError:
            if not is_known_to_lack_it():
                log.warning("warning: %s: cannot fetch %s, so defaults are used", self.what, name)
        return None

    def _from_pretrained(self, loader: str, **options: Any) -> Any:
        import transformers

        if loader.startswith(
            "AutoModel"
        ):  # With peft installed, it would ask the hub for adapters.
            options["adapter_kwargs"] = {"local_files_only": options["local_files_only"]}
        part = getattr(transformers, loader).from_pretrained(
            self.source, trust_remote_code=False, **options
        )
        # Without its files, a tokenizer loads with an empty vocabulary.
        names = getattr(part, "vocab_files_names", {}).values()
        if names and not any(map(self._is_at_hand, ["tokenizer.json", *names])):
            raise OSError("it has no tokenizer")
        return part

    def _is_at_hand(self, name: str) -> bool:
        with suppress(OSError):
            return self._file(name, revision=self.revision, local_files_only=True).exists()
        return False

    def _file(self, name: str, **options: Any) -> Path:
        from transformers.utils import cached_file

        if (path := cached_file(self.source, name, **options)) is None:
            raise OSError(f"it has no {name}")
        return Path(path)

    def _check_weights(self, missing: set[str]) -> None:
        if needed := sorted(k for k in missing if not any(part in k for part in UNUSED_WEIGHTS)):
            raise InputError(
                f"{self.what} has no weights for {needed[0]}, which would be random; "
                "choose a checkpoint that was trained for this task"
            )

    def _main_commit(self) -> str:
        # The hub's cache keeps each commit's files in a folder named after it.
        return cache_first(partial(self._file, "config.json"), self.what).parent.name
