"""Kaldi's data folders and N-best lists, and ESPnet's decoding folders, which use its tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from suc_torch.data.audio import Audio
from suc_torch.data.fields import parse_channel, parse_number
from suc_torch.data.utterance import Hypothesis, Utterance
from suc_torch.errors import InputError, located, raise_faults
from suc_torch.files import read_lines

# `nbest-to-linear` lets its user name its outputs; these are the names in Kaldi's own scripts.
WORDS_NAMES = ("words_text", "words", "text")
LM_COST_NAMES = ("lm_cost", "lmcost", "lmwt.withlm")
ACOUSTIC_COST_NAMES = ("ac_cost", "acwt")
# The rescoring scripts split lmwt.withlm into the graph's cost without the LM, and the LM's alone.
PARTIAL_COST_NAMES = ("lmwt.nolm", "lmwt.lmonly")

_TENSOR = re.compile(r"tensor\(([^,)]*).*")


class Entry(NamedTuple):
    """The rest of a table's line after its key, and where that line is."""

    value: str
    place: str


class Table(dict[str, Entry]):
    """A file whose lines each start with a key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        for number, line in enumerate(read_lines(path), 1):
            if line.strip():
                key, *rest = line.strip().split(maxsplit=1)
                if key in self:
                    raise InputError(f"{path}, line {number}: {key} is listed twice")
                self[key] = Entry("".join(rest), f"{path}, line {number}")

    def __missing__(self, key: str) -> Entry:
        raise InputError(f"{self.path}: {key} is missing")

    def number(self, key: str) -> float:
        value, place = self[key]
        with located(place):
            return parse_number(_TENSOR.sub(r"\1", value), "the score")


def read_kaldi(folder: Path, acoustic_scale: float) -> list[Utterance]:
    if _first_file(folder, ACOUSTIC_COST_NAMES + LM_COST_NAMES):
        return list(_read_nbest(folder, acoustic_scale))
    if (folder / "wav.scp").is_file():
        return list(_read_data_folder(folder))
    if jobs := sorted(job for job in folder.glob("archives.*") if job.is_dir()):
        return [each for job in jobs for each in _read_nbest(job, acoustic_scale)]
    raise InputError(
        f"{folder}: expected a folder with wav.scp, or with words, lm_cost and ac_cost"
    )


def read_espnet(folder: Path) -> list[Utterance]:
    ranked: dict[str, dict[int, Hypothesis]] = defaultdict(dict)
    for path in sorted(folder.rglob("*best_recog/text")):
        rank = path.parent.name.removesuffix("best_recog")
        if not rank.isdecimal():
            raise InputError(f"{path.parent}: the name does not start with a rank, as 1best_recog")
        scores = Table(path.with_name("score"))
        for key, entry in Table(path).items():
            ranked[key][int(rank)] = Hypothesis(entry.value, scores.number(key))
    if not ranked:
        raise InputError(f"{folder}: there is no 1best_recog/text below it")
    return [Utterance(key, nbest=[n[rank] for rank in sorted(n)]) for key, n in ranked.items()]


def _read_nbest(folder: Path, acoustic_scale: float) -> Iterator[Utterance]:
    if not _first_file(folder, LM_COST_NAMES) and (part := _first_file(folder, PARTIAL_COST_NAMES)):
        raise InputError(
            f"{part}: this is only a part of the graph and LM cost; "
            "the total, lmwt.withlm, is missing"
        )
    words, lm_costs, acoustic_costs = (
        Table(_first_file(folder, names) or folder / names[0])
        for names in (WORDS_NAMES, LM_COST_NAMES, ACOUSTIC_COST_NAMES)
    )
    tokens = [token for entry in words.values() for token in entry.value.split()]
    symbols = {}
    if words.path.name != "words_text" and tokens and all(map(str.isdigit, tokens)):
        if not (folder / "words.txt").is_file():
            raise InputError(f"{words.path}: the words are numbers; put words.txt beside it")
        symbols = {entry.value: word for word, entry in Table(folder / "words.txt").items()}

    lists = defaultdict(list)
    for key, (text, place) in words.items():
        name, _, rank = key.rpartition("-")
        if not (name and rank.isdecimal()):
            raise InputError(f"{place}: the key {key} does not end in a rank, such as -1")
        if symbols and (unlisted := set(text.split()) - symbols.keys()):
            raise InputError(f"{place}: words.txt has no word {min(unlisted)}")
        spelt = " ".join(symbols.get(token, token) for token in text.split())
        cost = lm_costs.number(key) + acoustic_scale * acoustic_costs.number(key)
        lists[name].append((cost, int(rank), spelt))
    for name, found in lists.items():
        yield Utterance(name, nbest=[Hypothesis(text, -cost) for cost, _, text in sorted(found)])


def _first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _read_data_folder(folder: Path) -> Iterator[Utterance]:
    recordings = Table(folder / "wav.scp")
    raise_faults(
        [
            InputError(f"{place}: this is a command, which is never run; name a plain audio file")
            for value, place in recordings.values()
            if value.endswith("|")
        ]
    )
    texts, speakers = (
        {key: entry.value for key, entry in Table(path).items()} if path.is_file() else {}
        for path in (folder / "text", folder / "utt2spk")
    )
    if (folder / "segments").is_file():
        audio = {
            key: _segment(each, recordings) for key, each in Table(folder / "segments").items()
        }
    else:
        audio = {key: Audio(_recording(key, recordings)) for key in recordings}
    for key, each in audio.items():
        yield Utterance(key, audio=each, text=texts.get(key) or None, speaker=speakers.get(key))


def _segment(entry: Entry, recordings: Table) -> Audio:
    with located(entry.place):
        if len(fields := entry.value.split()) not in (3, 4):
            raise InputError("expected an utterance, a recording, a start and an end")
        start, end = parse_number(fields[1], "the start", low=0), parse_number(fields[2], "the end")
        if end != -1 and end <= start:
            raise InputError("the end is not after the start")
        duration = None if end == -1 else round(end - start, 6)
        channel = parse_channel(fields[3]) if len(fields) == 4 else None
        return Audio(_recording(fields[0], recordings), start, duration, channel)


def _recording(key: str, recordings: Table) -> Path:
    """Kaldi takes a relative path from the working folder, but a copied corpus may hold its own."""
    path = Path(recordings[key].value)
    beside = recordings.path.parent / path
    return beside if beside.is_file() else path
