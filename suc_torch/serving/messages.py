"""What the messages of a live call say: frames of audio, our own JSON, or Twilio's."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import soundfile

from suc_torch.asr.turns import PAUSE, PAUSES
from suc_torch.data.audio import Samples
from suc_torch.data.fields import parse_flag, parse_number, parse_text
from suc_torch.data.requests import parse_labels
from suc_torch.errors import InputError
from suc_torch.serving.bodies import parse_json

ENCODINGS = ("pcm16", "mulaw")
TWILIO_ENCODING = "audio/x-mulaw"
MAX_SAMPLE_RATE = 48_000
# Ignoring one of these would have the call heard at the wrong speed.
SPELLINGS = dict.fromkeys(("samplerate", "sample-rate", "sampling_rate", "rate"), "sample_rate")
# The value of each byte.
_MULAW = soundfile.read(
    io.BytesIO(bytes(range(256))),
    dtype="float32",
    format="RAW",
    subtype="ULAW",
    samplerate=8000,
    channels=1,
)[0]


@dataclass
class CallState:
    """What the client has said about its call so far."""

    sample_rate: int = 8000
    encoding: str = "pcm16"
    pause: float = PAUSE
    context: str | None = None
    labels: tuple[str, ...] | None = None
    explain: bool = False
    has_audio: bool = False
    has_stopped: bool = False
    _odd_byte: bytes = b""

    def set(self, fields: Mapping[str, Any]) -> None:
        """From the URL's query, a message, or Twilio's custom parameters."""
        fields = {SPELLINGS.get(key.lower(), key.lower()): each for key, each in fields.items()}
        if self.has_audio and (fixed := fields.keys() & {"sample_rate", "encoding", "pause"}):
            raise InputError(f"{min(fixed)} cannot change once audio has come")
        if "sample_rate" in fields:
            self.sample_rate = int(
                parse_number(fields["sample_rate"], "sample_rate", 4000, MAX_SAMPLE_RATE)
            )
        if "encoding" in fields:
            if fields["encoding"] not in ENCODINGS:
                raise InputError(f"encoding must be {' or '.join(ENCODINGS)}")
            self.encoding = fields["encoding"]
        if "pause" in fields:
            self.pause = parse_number(fields["pause"], "pause", *PAUSES)
        if "context" in fields:
            self.context = parse_text(fields["context"] or "", "context")
        if "labels" in fields:
            self.labels = parse_labels(fields["labels"])
        if "explain" in fields:
            self.explain = parse_flag(fields["explain"], "explain")

    def read(self, message: bytes | str) -> Samples:
        """Returns the caller's samples in it, if any."""
        if isinstance(message, bytes):
            return self._decode(message)
        fields = parse_json(message)
        try:
            return self._decode(self._read_event(fields))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError("that is not a message of Twilio's Media Streams") from error

    def _read_event(self, fields: Mapping[str, Any]) -> bytes:
        """Twilio's other events, such as `connected`, `mark` and `dtmf`, hold no speech."""
        match fields.get("event"):
            case None:
                self.set(fields)
            case "start":
                sound = fields["start"].get("mediaFormat", {})
                if sound.get("encoding", TWILIO_ENCODING) != TWILIO_ENCODING:
                    raise InputError(f"the media's encoding must be {TWILIO_ENCODING}")
                self.set(fields["start"].get("customParameters") or {})
                self.set({"encoding": "mulaw", "sample_rate": sound.get("sampleRate", 8000)})
            case "media" if fields["media"].get("track", "inbound").startswith("inbound"):
                if not self.has_audio:
                    self.encoding = "mulaw"
                return base64.b64decode(fields["media"]["payload"], validate=True)
            case "stop":
                self.has_stopped = True
        return b""

    def _decode(self, data: bytes) -> Samples:
        self.has_audio |= bool(data)
        if self.encoding == "mulaw":
            return _MULAW[np.frombuffer(data, np.uint8)]
        data = self._odd_byte + data  # A frame may end within a sample.
        self._odd_byte = data[len(data) // 2 * 2 :]
        return np.frombuffer(data, "<i2", len(data) // 2) / np.float32(2**15)
