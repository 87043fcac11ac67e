"""One utterance, as a program hands it over."""

import json
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.fields import parse_name, parse_nbest, parse_text
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError

MAX_LABELS = 10_000


def make_request(
    audio: Any = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    nbest: Any = None,
    text: Any = None,
    context: Any = None,
    labels: Any = None,
) -> Utterance:
    """Check the arguments of `Model.predict`."""
    if sum(source is not None for source in (audio, nbest, text)) != 1:
        raise InputError("give exactly one of a recording, nbest= and text=")
    request = partial(
        Utterance,
        "",
        context=parse_text(context or "", "context"),
        open_labels=parse_labels(labels),
    )
    if nbest is not None:
        return request(nbest=parse_nbest(nbest))
    if text is not None:
        return request(text=parse_text(text, "text"))
    if isinstance(audio, str | PathLike):
        return request(audio=Audio(Path(audio), channel=channel))
    if sample_rate is None:
        raise InputError("a waveform needs its sample_rate=")
    return request(audio=Audio.of(Waveform.from_array(audio, sample_rate, channel)))


def parse_labels(value: Any) -> tuple[str, ...] | None:
    """A list of classes; in a form or a URL, that as JSON, or their names between commas."""
    if value is None:
        return None
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.startswith('["') else value.strip("[]").split(",")
        except ValueError, RecursionError:
            value = None
    if not (isinstance(value, list | tuple | set) and 0 < len(value) <= MAX_LABELS):
        raise InputError(
            f'labels must be a list of 1 to {MAX_LABELS:,} classes, such as ["billing"]'
        )
    return tuple(dict.fromkeys(parse_name(each, "each of labels") for each in value))
