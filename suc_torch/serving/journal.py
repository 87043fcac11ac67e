"""A log of predictions that is also a manifest, so that it can be corrected and trained on."""

import io
import json
import logging
import os
import uuid
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import soundfile

from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.model.explanation import Answer

log = logging.getLogger(__name__)

# It holds callers' words, so only its owner may read it.
_private = partial(os.open, mode=0o600)


class Journal:
    """Rows are added to the file, and recordings to a folder beside it."""

    def __init__(self, path: Path) -> None:
        if path.suffix != ".jsonl":
            raise InputError(f"log={path}: its name must end in .jsonl")
        self._path, self._lock = path, Lock()
        self._recordings = path.with_name(f"{path.stem}-audio")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._append(b"")

    def add(self, request: Utterance, answer: Answer) -> None:
        """A full disk must not cost the caller an answer."""
        row = _row(request, answer) | {"id": uuid.uuid4().hex}
        try:
            if request.audio:
                row["audio"] = self._keep_recording(request, row["id"])
            self._append(json.dumps(row).encode() + b"\n")
        except OSError as error:
            log.error("cannot add to %s: %s", self._path, error.strerror)

    def _keep_recording(self, request: Utterance, name: str) -> str:
        samples, rate = request.waveform()
        soundfile.write(content := io.BytesIO(), samples.clip(-1, 1), rate, format="WAV")
        self._recordings.mkdir(mode=0o700, exist_ok=True)
        (self._recordings / f"{name}.wav").write_bytes(content.getbuffer())
        return f"{self._recordings.name}/{name}.wav"

    def _append(self, line: bytes) -> None:
        """It is opened each time, so that it can be moved away or edited meanwhile."""
        with self._lock, open(self._path, "a+b", opener=_private) as file:
            file.seek(max(0, file.tell() - 1))
            is_cut_short = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * is_cut_short + line)


def _row(request: Utterance, answer: Answer) -> dict[str, Any]:
    """A rejected request gets no label. What was heard is no transcript, so it is not `text`."""
    row = {key: value for key, value in manifest_row(request).items() if value != ""}
    row |= {"time": datetime.now(UTC).isoformat(timespec="seconds"), "heard": answer["text"]}
    if "label" not in answer:
        return row
    row |= {
        "predicted": answer["label"],
        "confidence": answer["confidence"],
        "reason": answer["reason"],
    }
    if not answer["rejected"]:
        row["label"] = answer["label"]
        if answer["slots"]:
            # Beside a corrected value, the words of a mishearing would become its synonym.
            keys = ("name", "value", "text") if request.source is None else ("name", "value")
            row["slots"] = [{key: slot[key] for key in keys} for slot in answer["slots"]]
    return row
