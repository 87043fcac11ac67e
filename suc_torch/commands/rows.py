"""What `suc predict` and `suc decode` share: a line of output for each row of input."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from suc_torch.asr.recogniser import UTTERANCES_AT_ONCE
from suc_torch.commands.options import DataOptions, ModelOptions
from suc_torch.data.emissions import Emissions
from suc_torch.data.manifest import BadRow, read_input
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located, raise_faults
from suc_torch.files import UserPath
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer, hypotheses_of
from suc_torch.progress import in_chunks

# Recordings are slow enough that their answers are worth printing a few at a time.
RECORDINGS_AT_ONCE = 8


class RowOptions(ModelOptions):
    input: UserPath
    data: DataOptions


def answer_rows(
    options: RowOptions,
    model: Model | Rescorer,
    answer: Callable[[Sequence[Utterance]], list[dict[str, Any]]],
) -> None:
    """A bad row gets an `error` line, and the others still get their answers."""
    entries = read_input(options.input, options.data.columns, options.channel)
    has_audio = any(isinstance(entry, Utterance) and entry.audio for entry in entries)
    if has_audio and isinstance(model, Model):
        model.recogniser.acoustic_model.check()

    faults = []
    for chunk in in_chunks(
        entries, RECORDINGS_AT_ONCE if has_audio else UTTERANCES_AT_ONCE, "Rows"
    ):
        ready = [_loaded(entry, model) for entry in chunk]
        answers = iter(answer([entry for entry in ready if isinstance(entry, Utterance)]))
        for entry in ready:
            if isinstance(entry, BadRow):
                faults.append(entry.error)
            line = {"error": str(entry.error)} if isinstance(entry, BadRow) else next(answers)
            print(json.dumps({"id": entry.id} | line))
        sys.stdout.flush()
    raise_faults(faults)


def _loaded(entry: Utterance | BadRow, model: Model | Rescorer) -> Utterance | BadRow:
    """Open the row's file, which is where a row that reads well can still fail."""
    if isinstance(entry, BadRow):
        return entry
    source = entry.source
    try:
        if isinstance(model, Rescorer):
            return replace(entry, nbest=hypotheses_of(entry))
        if isinstance(source, Emissions):
            with located(entry.origin):
                return replace(entry, emissions=source.in_memory())
        return model.recogniser.hear(entry)
    except InputError as error:
        return BadRow(entry.id, error)
