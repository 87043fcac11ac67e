"""ATIS: air travel requests. Only the text is public; the recordings need an LDC licence."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from suc_torch.data.audio import Audio
from suc_torch.data.corpora.download import fetch_missing
from suc_torch.data.corpus import Corpus
from suc_torch.data.labelled import checked
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, raise_faults
from suc_torch.files import expand_home, read_lines, read_text

URL = (
    "https://raw.githubusercontent.com/monologg/JointBERT/"
    "00324f60dda4a491b2913bc3065ae93966caea3f/data/atis"
)
CHECKSUMS = {
    "train/seq.in": "3a670980841b21ab39088b2595efc17d487cdc45769c075a3e5f9458bba28c7f",
    "train/label": "d0a771547665eecbdf9f96ea015ef07d1f6ee9f063e861020dafabb3c2a04377",
    "dev/seq.in": "c7435b96e7948393608c34819628e863c5338f11ca68e8f896d2cc041d8e17f8",
    "dev/label": "06957cfe6fdffac84f8280bc3a1f8ca85c85631b363817aa4543aac611f8addf",
    "test/seq.in": "4b2119fc59c37f9398c6605db435d4f467505009e6ee3e5af04fed09f39dc397",
    "test/label": "ce4bfe6590d9498e1078f30b4137d3e8b3e94277b444b26360c0bf2e9e282761",
}

# Which recording each line of the text is.
PATHS_URL = (
    "https://raw.githubusercontent.com/pgurunath/slu_confusion2vec/"
    "84914847ea7c0b8c8e6650e8a9d1977b48fc90c4"
)
PATHS_CHECKSUMS = {
    "atis-2.train.w-intent.iob.w-audiopath": (
        "e3c50723e499bd79ceacac045cb922dde28b339948579198aeb87fa0e52fd5bc"
    ),
    "atis-2.dev.w-intent.iob.w-audiopath": (
        "882e2b7bd73dcb82e9063d44cc6e53293f2aad712bb1baeaa8b82621e93788f1"
    ),
    "atis.test.w-intent.iob.w-audiopath": (
        "a3dc9272873fed51ad09096c0aacf67d2119088caf6386a95897b1298a67fe7a"
    ),
}
UNMATCHED = "<UNMATCHED>"
# The last letter of a file's stem, best first: close-talking, desk, unspecified.
MICROPHONES = "scx"

log = logging.getLogger(__name__)


def load(data_root: Path, audio_root: str | None = None) -> Corpus:
    """With `audio_root`, a folder that holds the LDC's discs, the rows get their recordings."""
    folder = data_root / "atis"
    fetch_missing(URL, CHECKSUMS, folder)
    splits = [_read_split(folder / split) for split in Corpus._fields]
    if audio_root is None:
        return Corpus(*splits)
    fetch_missing(PATHS_URL, PATHS_CHECKSUMS, folder / "audio-paths")
    recordings = _index_recordings(expand_home(str(audio_root)))
    heard = {
        split: _with_recordings(rows, folder / "audio-paths" / name, recordings)
        for split, rows, name in zip(Corpus._fields, splits, PATHS_CHECKSUMS, strict=True)
    }
    return Corpus(**checked(heard))


def _index_recordings(root: Path) -> dict[str, list[Path]]:
    """By lower-case stem, as copies of the discs differ in case and in their folders."""
    recordings = defaultdict(list)
    for path in sorted(root.rglob("*")):
        if path.suffix.lower() in (".wav", ".sph"):
            recordings[path.stem.lower()].append(path)
    if not recordings:
        raise InputError(f"data.audio_root={root}: there is no .wav file below it")
    return recordings


def _with_recordings(
    rows: list[Utterance], listing: Path, recordings: dict[str, list[Path]]
) -> list[Utterance]:
    names = [line.split("\t")[-1].split()[0] for line in read_lines(listing) if line.strip()]
    if len(names) != len(rows):
        raise InputError(f"{listing}: it has {len(names)} lines, but the text has {len(rows)}")
    heard, faults = [], []
    for number, (row, name) in enumerate(zip(rows, names, strict=True), 1):
        listed, origin = PurePosixPath(name.lower()), f"{listing}, line {number}"
        stems = (listed.stem[:7] + microphone for microphone in MICROPHONES)
        if name == UNMATCHED:
            log.warning("%s: no recording is known, so only its text is used", origin)
            heard.append(row)
        elif copies := next((recordings[stem] for stem in stems if stem in recordings), None):
            # A few stems are on two discs; the one with more of the listed folders is meant.
            path = max(
                copies, key=lambda copy: len({*map(str.lower, copy.parts)} & {*listed.parts})
            )
            heard.append(replace(row, audio=Audio(path), speaker=listed.stem[:3], origin=origin))
        else:
            faults.append(InputError(f"{origin}: {listed.name} is not below data.audio_root"))
    raise_faults(faults)
    return heard


def _read_split(folder: Path) -> list[Utterance]:
    texts, labels = (read_text(folder / name).rstrip().splitlines() for name in ("seq.in", "label"))
    if len(texts) != len(labels):
        raise InputError(f"{folder}: seq.in has {len(texts)} lines, but label has {len(labels)}")
    utterances = []
    for index, (text, label) in enumerate(zip(texts, labels, strict=True)):
        if not text.strip() or not label.strip():
            raise InputError(f"{folder}, line {index + 1}: seq.in or label is blank")
        name = f"{folder.name}-{index:04}"
        utterances.append(Utterance(id=name, label=label.strip(), text=text.strip()))
    return utterances
