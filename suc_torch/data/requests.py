"""One utterance, as a program hands it over."""

from os import PathLike
from pathlib import Path
from typing import Any

from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.fields import parse_nbest, parse_text
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError


def make_request(
    audio: Any = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    nbest: Any = None,
    text: Any = None,
    context: Any = None,
) -> Utterance:
    """Check the arguments of `Model.predict`."""
    if sum(source is not None for source in (audio, nbest, text)) != 1:
        raise InputError("give exactly one of a recording, nbest= and text=")
    context = parse_text(context or "", "context")
    if nbest is not None:
        return Utterance("", nbest=parse_nbest(nbest), context=context)
    if text is not None:
        return Utterance("", text=parse_text(text, "text"), context=context)
    if isinstance(audio, str | PathLike):
        return Utterance("", audio=Audio(Path(audio), channel=channel), context=context)
    if sample_rate is None:
        raise InputError("a waveform needs its sample_rate=")
    waveform = Waveform.from_array(audio, sample_rate, channel)
    return Utterance("", audio=Audio.of(waveform), context=context)
