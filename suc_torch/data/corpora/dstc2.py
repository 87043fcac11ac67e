"""DSTC2: callers who look for a restaurant, with a real recogniser's 10-best lists.

From the second Dialog State Tracking Challenge (Henderson, Thomson and Williams, 2014). The test
set is the official dev set; the dev set is every seventh of the official training callers.
"""

import json
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from suc_torch.data.corpora.download import fetch_missing
from suc_torch.data.corpus import Corpus
from suc_torch.data.labelled import read_labelled
from suc_torch.data.tables import Row
from suc_torch.errors import InputError, first_line
from suc_torch.files import write_json_lines
from suc_torch.progress import track

URL = "https://github.com/matthen/dstc/releases/download/v1"
ARCHIVE = "dstc2_traindev.tar.gz"
DEV_CALLER_STEP = 7


def load(data_root: Path) -> Corpus:
    folder = data_root / "dstc2"
    manifests = {split: folder / f"{split}.jsonl.gz" for split in Corpus._fields}
    if missing := [split for split, path in manifests.items() if not path.is_file()]:
        fetch_missing(URL, {ARCHIVE: None}, folder)
        try:
            splits = _read_archive(folder / ARCHIVE)
        except (tarfile.TarError, EOFError, zlib.error, KeyError, ValueError) as error:
            raise InputError(
                f"{folder / ARCHIVE}: damaged, or not the official archive ({first_line(error)})"
            ) from error
        for split in missing:
            write_json_lines(manifests[split], splits[split])
    return Corpus(**read_labelled(manifests))


def label_of(acts: list[dict[str, Any]]) -> str:
    """The turn's set of act-slot pairs, such as `inform-area+request-phone`."""
    names = set()
    for act in acts:
        slots = [value if act["act"] == "request" else slot for slot, value in act["slots"]]
        names.update([f"{act['act']}-{slot}" for slot in slots] or [act["act"]])
    return "+".join(sorted(names)) or "no-act"


def _read_archive(path: Path) -> dict[str, list[Row]]:
    call_lists: dict[str, list[str]] = {}
    turns: dict[tuple[str, str], list[Row]] = {}
    with tarfile.open(path, "r|gz") as archive:  # One pass, and nothing is unpacked to disk.
        for member in track(archive, "Reading the archive"):
            name = PurePosixPath(member.name)
            if (file := archive.extractfile(member) if member.isfile() else None) is None:
                continue
            if name.name in ("dstc2_train.flist", "dstc2_dev.flist"):
                call_lists[name.stem] = file.read().decode().split()
            elif name.name in ("log.json", "label.json"):
                read = _heard if name.stem == "log" else _meant
                turns["/".join(name.parts[-3:-1]), name.stem] = list(read(json.load(file)))

    official_train, test = (
        [
            heard | meant
            for call in call_lists[part]
            for heard, meant in zip(turns[call, "log"], turns[call, "label"], strict=True)
        ]
        for part in ("dstc2_train", "dstc2_dev")
    )
    dev_callers = set(sorted({row["speaker"] for row in official_train})[::DEV_CALLER_STEP])
    return {
        "train": [row for row in official_train if row["speaker"] not in dev_callers],
        "dev": [row for row in official_train if row["speaker"] in dev_callers],
        "test": test,
    }


def _heard(log: dict[str, Any]) -> Iterator[Row]:
    for turn in log["turns"]:
        hypotheses = turn["input"]["live"]["asr-hyps"]
        yield {
            "id": f"{log['session-id']}_{turn['turn-index']}",
            "speaker": log["caller-id"],
            "context": turn["output"]["transcript"],
            "nbest": [{"text": each["asr-hyp"], "score": each["score"]} for each in hypotheses],
        }


def _meant(labels: dict[str, Any]) -> Iterator[Row]:
    for turn in labels["turns"]:
        yield {"label": label_of(turn["semantics"]["json"]), "text": turn["transcription"]}
