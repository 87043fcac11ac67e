"""Generated data of any size, for measuring time and memory. It says nothing about accuracy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
from scipy.signal import iirpeak, lfilter

from suc_torch import NgramLM
from suc_torch.files import write_json_lines, write_text

VOCABULARY = 20_000
KEYWORDS_OF_A_CLASS = 4
HYPOTHESES = 10
TOKENS = ["<blank>", "|", *ascii_lowercase]
# With the shorter ones, an LM of this many sentences has 5 million n-grams.
SENTENCES_OF_A_LARGE_LM = 420_000


class Language:
    """Made-up words with Zipf's frequencies. Each class has some keywords, which others share."""

    def __init__(self, classes: int) -> None:
        self.random = random = np.random.default_rng(0)
        letters = list(ascii_lowercase)
        self.words = [
            "".join(random.choice(letters, 2 + n.bit_length() // 3)) for n in range(VOCABULARY)
        ]
        self.keywords = random.integers(200, VOCABULARY // 4, (classes, KEYWORDS_OF_A_CLASS))

    def request(self, label: int) -> list[str]:
        random = self.random
        common = (VOCABULARY ** random.random(random.integers(4, 12))).astype(int)
        chosen = random.permutation([*common, *random.permutation(self.keywords[label])[:2]])
        return [self.words[number] for number in chosen]

    def misheard(self, words: list[str]) -> str:
        wrong = self.random.random(len(words)) < 0.15
        others = (VOCABULARY ** self.random.random(len(words))).astype(int)
        return " ".join(
            self.words[n] if is_wrong else w
            for w, n, is_wrong in zip(words, others, wrong, strict=True)
        )

    def rows(self, count: int) -> Iterator[dict[str, Any]]:
        for number in range(count):
            words = self.request(label := number % len(self.keywords))
            yield {"id": str(number), "label": f"class {label}", "text": " ".join(words)}

    def with_list(self, row: dict[str, Any]) -> dict[str, Any]:
        scores = np.sort(self.random.exponential(size=HYPOTHESES)).round(3).tolist()
        words = row["text"].split()
        return row | {"nbest": [{"text": self.misheard(words), "score": -s} for s in scores]}

    def emissions(self, text: str) -> np.ndarray:
        """Three frames a letter, as in fast speech."""
        columns = [c for letter in text.replace(" ", "|") for c in (TOKENS.index(letter), 0, 0)]
        logits = self.random.normal(0, 2, (len(columns), len(TOKENS)))
        logits[np.arange(len(columns)), columns] += 9
        return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def write_corpus(folder: Path, classes: int, utterances: int, emissions: bool = False) -> list[str]:
    """Returns the overrides that name it. Dev and test are a fiftieth of training's size."""
    language = Language(classes)
    sizes = {"train": utterances, "dev": utterances // 50, "test": utterances // 50}
    for split, size in sizes.items():
        if (manifest := folder / f"{split}.jsonl").exists():
            continue
        rows = list(language.rows(size))
        if emissions:
            write_text(folder / "tokens.txt", "\n".join(TOKENS))
            arrays: dict[str, Any] = {row["id"]: language.emissions(row["text"]) for row in rows}
            np.savez(folder / f"{split}.npz", **arrays)
            write_json_lines(manifest, (row | {"emissions": f"{split}.npz"} for row in rows))
        else:
            write_json_lines(manifest, map(language.with_list, rows))
    return [f"data.{split}={folder / split}.jsonl" for split in sizes]


def write_lm(path: Path, language: Language, sentences: int) -> None:
    if not path.exists():
        NgramLM.estimate([row["text"] for row in language.rows(sentences)]).to_arpa(path)


def vowel(
    seconds: float = 0.5,
    rate: int = 16_000,
    pitch: float = 100,
    formants: Sequence[float] = (400, 2000, 2700),
) -> np.ndarray:
    """Enough like a spoken syllable for the voice detector."""
    progress = np.linspace(0, 1, round(seconds * rate))
    cycles = np.cumsum(pitch * (1.2 - 0.4 * progress) / rate)
    sound = lfilter([1], [1, -0.9], np.diff(np.floor(cycles), prepend=0))
    for hertz in formants:
        sound = lfilter(*iirpeak(hertz, 8, rate), sound) + 0.1 * sound
    sound *= np.sin(np.pi * progress) ** 0.5
    return (0.5 * sound / np.abs(sound).max()).astype(np.float32)
