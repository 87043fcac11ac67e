"""Real ATIS recordings, as the 5-best lists that Whisper gave for them.

The lists are HyPoradise's (Chen et al., 2023). It has no intents, so those are found by each
recording's name. Dev is every eighth of the training speakers.
"""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from suc_torch.data.corpora import atis
from suc_torch.data.corpora.download import fetch_missing
from suc_torch.data.corpus import Corpus
from suc_torch.data.labelled import read_labelled
from suc_torch.errors import InputError, first_line
from suc_torch.files import read_lines, read_text, write_json_lines

URL = (
    "https://raw.githubusercontent.com/rithiksachdev/PostASR-Correction-SLT2024/"
    "b0eaa62d7f9be31ba8c121bd6035b48b51a50f0c/HyPoradise-v0"
)
LISTS = ("train/train_atis.json", "test/test_atis.json")
DEV_SPEAKER_STEP = 8
# The start of a recording's name tells the utterance, whatever the microphone, and the speaker.
UTTERANCE_LETTERS, SPEAKER_LETTERS = 7, 2


def load(data_root: Path) -> Corpus:
    folder = data_root / "atis-nbest"
    manifests = {split: folder / f"{split}.jsonl.gz" for split in Corpus._fields}
    if missing := [split for split, path in manifests.items() if not path.is_file()]:
        listings = data_root / "atis" / "audio-paths"
        fetch_missing(atis.PATHS_URL, atis.PATHS_CHECKSUMS, listings)
        fetch_missing(URL, dict.fromkeys(LISTS), folder)
        try:
            splits = _splits([folder / name for name in LISTS], listings)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder}: the lists are damaged ({first_line(error)})") from error
        for split in missing:
            write_json_lines(manifests[split], splits[split])
    return Corpus(**read_labelled(manifests))


def _splits(paths: list[Path], listings: Path) -> dict[str, list[dict[str, Any]]]:
    """ATIS's own split into training and test, whichever file HyPoradise has a recording in."""
    entries = {each["id"]: each for path in paths for each in json.loads(read_text(path))}
    train, dev, test = (dict(_intents(listings / name)) for name in atis.PATHS_CHECKSUMS)
    rows = {
        name: [
            _row(entries[key], intents[key[:UTTERANCE_LETTERS]])
            for key in sorted(entries)
            if key[:UTTERANCE_LETTERS] in intents
        ]
        for name, intents in (("train", train | dev), ("test", test))
    }
    held_out = sorted({row["speaker"] for row in rows["train"]})[::DEV_SPEAKER_STEP]
    return {
        "train": [row for row in rows["train"] if row["speaker"] not in held_out],
        "dev": [row for row in rows["train"] if row["speaker"] in held_out],
        "test": rows["test"],
    }


def _intents(listing: Path) -> Iterator[tuple[str, str]]:
    for line in filter(str.strip, read_lines(listing)):
        *_, intent, recordings = line.split("\t")
        yield PurePosixPath(recordings.split()[0].lower()).stem[:UTTERANCE_LETTERS], intent.strip()


def _row(entry: dict[str, Any], intent: str) -> dict[str, Any]:
    """HyPoradise's `am_score` is Whisper's mean log-probability for each token: its whole score."""
    pairs = zip(entry["input"], entry["am_score"], strict=True)
    return {
        "id": entry["id"],
        "speaker": entry["id"][:SPEAKER_LETTERS],
        "label": intent,
        "text": entry["output"],
        "nbest": [{"text": text, "score": score} for text, score in pairs],
    }
