"""The acoustic model: any character-level CTC checkpoint that transformers can load."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchaudio.functional import resample

from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Waveform
from suc_torch.data.emissions import Emissions, LogProbs
from suc_torch.errors import InputError, first_line

# Attention costs the square of the length, so long recordings are heard a window at a time,
# with a margin on each side that is heard only as context.
WINDOW_SECONDS = 24
MARGIN_SECONDS = 3
MIN_SECONDS = 0.1
CHECKPOINT_SUFFIXES = (".json", ".safetensors", ".bin")


class AcousticModel:
    """Turns waveforms into emissions. Nothing is loaded until it is needed.

    Utterances are heard one at a time, because padding changes the output of models that use
    group norm, such as wav2vec2-base.

    Args:
        name: A Hugging Face name, or a folder.
        revision: What the checkpoint's `revision` must be; by default, the newest.
    """

    def __init__(
        self, name: str, revision: str | None = None, device: str | torch.device = "cpu"
    ) -> None:
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.device = torch.device(device)
        self.pinned_revision = revision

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
            raise InputError(f"{self.name}: this acoustic model has changed since training")
        self.pinned_revision = digest.hexdigest()
        return self.pinned_revision

    @cached_property
    def alphabet(self) -> Alphabet:
        tokenizer, config = self._load("AutoTokenizer"), self._load("AutoConfig")
        names = {column: token for token, column in tokenizer.get_vocab().items()}
        tokens = tuple(names.get(column, "<unused>") for column in range(config.vocab_size))
        delimiter = str(getattr(tokenizer, "word_delimiter_token", None))
        if delimiter not in tokens or config.pad_token_id is None:
            raise InputError(f"acoustic_model={self.name} is not a character-level CTC model")
        return Alphabet(tokens, blank=config.pad_token_id, delimiter=tokens.index(delimiter))

    def check(self) -> None:
        """Fail now, if this is no character-level CTC checkpoint."""
        _ = self.alphabet, self._feature_extractor

    def to(self, device: str | torch.device) -> None:
        self.device = torch.device(device)
        self.__dict__.pop("_network", None)

    def __call__(self, waveform: Waveform) -> Emissions:
        rate = self._feature_extractor.sampling_rate
        samples = resample(torch.tensor(waveform.samples), waveform.sample_rate, rate).numpy()
        window, margin = WINDOW_SECONDS * rate, MARGIN_SECONDS * rate
        if len(samples) <= window + 2 * margin:
            return Emissions(self._hear(samples), self.alphabet)
        pieces = []
        for start in range(0, len(samples), window):
            first = max(0, start - margin)
            heard = samples[first : start + window + margin]
            log_probs = self._hear(heard)
            frames_per_sample = len(log_probs) / len(heard)
            begin, end = (round((at - first) * frames_per_sample) for at in (start, start + window))
            pieces.append(log_probs[begin:end])
        return Emissions(np.concatenate(pieces), self.alphabet)

    @torch.inference_mode()
    def _hear(self, samples: np.ndarray) -> LogProbs:
        rate = self._feature_extractor.sampling_rate
        samples = np.pad(samples, (0, max(0, round(MIN_SECONDS * rate) - len(samples))))
        inputs = self._feature_extractor(samples, sampling_rate=rate, return_tensors="pt")
        logits = self._network(**inputs.to(self.device)).logits[0]
        return logits.float().log_softmax(dim=-1).numpy(force=True)

    @cached_property
    def _feature_extractor(self) -> Any:
        return self._load("AutoFeatureExtractor")

    @cached_property
    def _network(self) -> Any:
        return self._load("AutoModelForCTC", dtype=torch.float32).to(self.device).eval()

    def _load(self, loader: str, **options: Any) -> Any:
        revision = self.revision
        with self._loading() as transformers:
            return getattr(transformers, loader).from_pretrained(
                self.name, revision=revision, trust_remote_code=False, **options
            )

    def _newest_commit(self) -> str:
        with self._loading() as transformers:
            # The hub's cache keeps each commit's files in a folder named after it.
            return Path(transformers.utils.cached_file(self.name, "config.json")).parent.name

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        import transformers  # Takes seconds, and is not needed for emissions or N-best lists.

        logging = transformers.logging
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        # Every CTC checkpoint is reported to lack a weight that only pre-training uses.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield transformers
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load acoustic_model={self.name}: {first_line(error)}"
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()
