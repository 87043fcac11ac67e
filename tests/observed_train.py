"""`train.py`, which also leaves a record of what its process did, in the folder $OBSERVED."""

import os
import sys
from pathlib import Path

import torch

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.decoder import Decoder
from suc_torch.commands.launch import launch
from suc_torch.pipeline import given, run
from suc_torch.sharing import own_share

record = {"decoded": 0, "heard": 0}


def observe(owner, name, note):
    original = getattr(owner, name)

    def observed(*arguments):
        result = original(*arguments)
        note(result, *arguments)
        return result

    setattr(owner, name, observed)


def count(key, number):
    record[key] += number


def keep(outcome, *_):
    record["parameters"] = outcome.model.discriminant.state_dict()
    record["scales"] = torch.from_numpy(outcome.model.calibration.scales)
    torch.save(record, Path(os.environ["OBSERVED"], f"{own_share().start}.pt"))


given.MAX_CORE_ROWS = int(os.environ.get("CORE_ROWS", given.MAX_CORE_ROWS))

if __name__ == "__main__":
    observe(Decoder, "decode_all", lambda lists, *_: count("decoded", len(lists)))
    observe(AcousticModel, "speech_in", lambda *_: count("heard", 1))
    observe(run, "judge", keep)
    launch("train", sys.argv[1:])
