"""What `suc predict` and `suc decode` share: a line of output for each row of input."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from suc_torch.commands.options import DataOptions, ModelOptions
from suc_torch.data.audio import Audio
from suc_torch.data.manifest import BadRow, read_input
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, each_or_fault, raise_faults
from suc_torch.files import UserPath
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.progress import in_chunks

ROWS_AT_ONCE = 1024
# Recordings are slow enough that their answers are worth printing a few at a time.
RECORDINGS_AT_ONCE = 64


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
    has_audio = any(
        isinstance(entry, Utterance) and isinstance(entry.source, Audio) for entry in entries
    )
    # A network that cannot be loaded is no fault of each row.
    model.predict(nbest=["ready"])
    if has_audio and isinstance(model, Model):
        model.recogniser.acoustic_model.check()

    faults = []
    for chunk in in_chunks(entries, RECORDINGS_AT_ONCE if has_audio else ROWS_AT_ONCE, "Rows"):
        answers = iter(each_or_fault(answer, [row for row in chunk if isinstance(row, Utterance)]))
        for entry in chunk:
            line = entry.error if isinstance(entry, BadRow) else next(answers)
            if isinstance(line, InputError):
                faults.append(line)
                line = {"error": str(line)}
            print(json.dumps({"id": entry.id} | line))
        sys.stdout.flush()
    raise_faults(faults)
