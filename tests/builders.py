"""Dummy data."""

import itertools
import json
import string

import numpy as np
import soundfile

from benchmarks.generated import vowel

TOKENS = ["<pad>", "|", *string.ascii_uppercase, "'"]

OPENINGS = ["", "please ", "i want to ", "can you ", "i need to ", "help me "]
REQUESTS = {
    "pay": ["pay my bill", "pay the rent", "pay a friend", "make a payment"],
    "play": ["play my song", "play the radio", "play a film", "start the music"],
    "stay": ["stay the night", "stay a week", "book my room", "find a hotel"],
}
SENTENCES = [
    (opening + request, label)
    for opening in OPENINGS
    for label, requests in REQUESTS.items()
    for request in requests
]


def emissions_of(text, noise=0.0, seed=0, tokens=TOKENS, margin=8.0):
    """Log-probabilities that spell `text`, with a blank after each character and no final `|`."""
    columns = [c for letter in text.upper() for c in (tokens.index(letter.replace(" ", "|")), 0)]
    logits = np.random.default_rng(seed).normal(0, noise, (len(columns), len(tokens)))
    logits[np.arange(len(columns)), columns] += margin
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(text):
    return [json.loads(line) for line in text.splitlines()]


def write_emission_corpus(folder, noise=3.0):
    """Noisy emissions of SENTENCES in three splits; returns the overrides that name them."""
    (folder / "tokens.txt").write_text("\n".join(TOKENS) + "\n")
    seeds = itertools.count()
    for split, sentences in [
        ("train", SENTENCES),
        ("dev", SENTENCES[::2]),
        ("test", SENTENCES[1::2]),
    ]:
        rows = [
            {"id": f"{split}{index}", "emissions": f"{split}.npz", "text": text, "label": label}
            for index, (text, label) in enumerate(sentences)
        ]
        arrays = {
            row["id"]: emissions_of(row["text"], noise, next(seeds), margin=5) for row in rows
        }
        np.savez(folder / f"{split}.npz", **arrays)
        write_jsonl(folder / f"{split}.jsonl", rows)
    return [f"data.{split}={folder / split}.jsonl" for split in ("train", "dev", "test")]


def misheard_rows(take=0):
    """Another recogniser's lists, in which "pay" is always misheard as "play" at first.

    Each take has scores of its own, so that it counts as other utterances.
    """
    return [
        {
            "text": text,
            "label": label,
            "nbest": [
                {"text": text.replace("pay ", "play "), "score": -1.0 - take},
                {"text": text, "score": -1.5 - take},
                {"text": text.replace("a ", "the ").replace("my ", ""), "score": -3.0 - take},
            ],
        }
        for text, label in SENTENCES
    ]


def write_splits(folder, **splits):
    """Returns the overrides that name them."""
    return [f"data.{k}={write_jsonl(folder / f'{k}.jsonl', rows)}" for k, rows in splits.items()]


def misheard_splits(folder):
    return write_splits(folder, train=misheard_rows(), dev=misheard_rows(1), test=misheard_rows(2))


def vowel_splits(folder, transcribed=True):
    """Low and high vowels. Returns the overrides that name the manifests."""
    rows = []
    for number in range(16):
        label = ("low", "high")[number % 2]
        sound = vowel(0.4 + number / 20, pitch=100 * (1 + number % 2) + number)
        soundfile.write(folder / f"{number}.wav", sound, 16_000)
        rows.append(
            {"audio": f"{number}.wav", "label": label} | ({"text": label} if transcribed else {})
        )
    splits = {"train": rows[:10], "dev": rows[10:14], "test": rows[14:]}
    return [f"data.{k}={write_jsonl(folder / f'{k}.jsonl', v)}" for k, v in splits.items()]


def tone(seconds=0.5, rate=16_000, hertz=440, start=0.0, stop=None):
    time = np.arange(round(seconds * rate)) / rate
    sounding = (time >= start) & (time < (stop or seconds))
    return (0.5 * np.sin(2 * np.pi * hertz * time) * sounding).astype(np.float32)
