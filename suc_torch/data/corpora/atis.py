"""ATIS: air travel requests. Only the text is public; the recordings need an LDC licence."""

from pathlib import Path

from suc_torch.data.corpora.download import fetch_missing
from suc_torch.data.corpus import Corpus
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.files import read_text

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


def load(data_root: Path) -> Corpus:
    folder = data_root / "atis"
    fetch_missing(URL, CHECKSUMS, folder)
    return Corpus(*(_read_split(folder / split) for split in Corpus._fields))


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
