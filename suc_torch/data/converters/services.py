"""The JSON that speech services return: one file for each utterance."""

import json
import re
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from suc_torch.data.fields import parse_nbest
from suc_torch.data.utterance import Hypothesis, NBest, Utterance
from suc_torch.errors import InputError, first_line, located, raise_faults
from suc_torch.files import read_text

MAX_JOINED_HYPOTHESES = 20

# Successive stretches of speech: the channel of each, from 0, and its alternatives.
Segments = Iterator[tuple[int, NBest]]


def google(response: dict[str, Any]) -> Segments:
    if not response.keys() & {"results", "totalbilledtime", "requestid"} and response:
        raise KeyError("results")
    for result in response.get("results", []):
        # With diarisation, the last result has no transcript, and repeats all the words.
        alternatives = [each for each in result.get("alternatives", []) if "transcript" in each]
        if alternatives:
            yield max(0, result.get("channeltag", 1) - 1), _nbest(alternatives, "transcript")


def azure(response: dict[str, Any]) -> Segments:
    for phrase in response.get("recognizedphrases", [response]):
        if "nbest" in phrase:
            yield int(phrase.get("channel", 0)), _nbest(phrase["nbest"], "lexical")
        elif phrase["recognitionstatus"] == "Success":
            yield 0, _nbest([phrase], "displaytext")


def amazon(response: dict[str, Any]) -> Segments:
    results = response["results"]
    if channels := results.get("channellabels", {}).get("channels"):
        for number, channel in enumerate(channels):
            words = (item["alternatives"][0]["content"] for item in channel["items"])
            yield number, [Hypothesis(" ".join(words))]
    elif results.get("segments"):
        yield from ((0, _nbest(each["alternatives"], "transcript")) for each in results["segments"])
    else:
        yield 0, _nbest(results["transcripts"][:1], "transcript")


def deepgram(response: dict[str, Any]) -> Segments:
    if response.get("type", "Results") != "Results":  # A stream also has other messages.
        return
    if "channel" not in response:
        for number, channel in enumerate(response["results"]["channels"]):
            yield number, _nbest(channel["alternatives"], "transcript")
    elif response.get("isfinal"):
        channel = response.get("channelindex", [0])[0]
        yield channel, _nbest(response["channel"]["alternatives"], "transcript")


SERVICES: dict[str, Callable[[dict[str, Any]], Segments]] = {
    "google": google,
    "azure": azure,
    "amazon": amazon,
    "deepgram": deepgram,
}


def read_service(name: str, path: Path, channel: int | None) -> list[Utterance]:
    """Read a file, or each in a folder. Its name, without `.json`, is the utterance's id."""
    folder = path if path.is_dir() else path.parent
    files = [path]
    if path.is_dir():
        files = sorted(p for p in path.rglob("[!.]*") if p.suffix.lower() in (".json", ".jsonl"))
    if not files:
        raise InputError(f"{path}: the folder holds no .json file")
    utterances, faults = [], []
    for file in files:
        try:
            text = read_text(file)
            with located(file):
                nbest = _read_responses(name, text, channel)
            key = file.relative_to(folder).with_suffix("").as_posix()
            utterances.append(Utterance(key, nbest=nbest))
        except InputError as error:
            faults.append(error)
    raise_faults(faults)
    return utterances


def _read_responses(name: str, text: str, channel: int | None) -> NBest:
    try:
        segments = [each for response in _json_values(text) for each in SERVICES[name](response)]
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at line {error.lineno} ({error.msg})") from error
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"this is not {name}'s output ({cause})") from error
    spoken = [(number, nbest) for number, nbest in segments if any(each.text for each in nbest)]
    if channel is None and len({number for number, _ in spoken}) > 1:
        raise InputError("there is speech on several channels; name the caller's, as channel=0")
    if segments and channel is not None and channel > (last := max(n for n, _ in segments)):
        raise InputError(f"there is no channel {channel}; counting from 0, the last is {last}")
    lists = [nbest for number, nbest in spoken if channel in (None, number)]
    if len(lists) < 2:
        return lists[0] if lists else []
    # The cheapest joins, where a hypothesis costs its rank in its own segment.
    ranked = ([(rank, each.text) for rank, each in enumerate(nbest)] for nbest in lists)
    return [Hypothesis(text) for _, text in reduce(_join, ranked)]


def _join(before: list[tuple[int, str]], after: list[tuple[int, str]]) -> list[tuple[int, str]]:
    pairs = ((a + b, f"{first} {second}".strip()) for a, first in before for b, second in after)
    return sorted(pairs, key=lambda pair: pair[0])[:MAX_JOINED_HYPOTHESES]


def _json_values(text: str) -> Iterator[dict[str, Any]]:
    """One response or a stream of them, with keys alike whatever the client library's style."""
    decoder = json.JSONDecoder(
        object_hook=lambda fields: {k.lower().replace("_", ""): v for k, v in fields.items()}
    )
    position = 0
    while (start := _NOT_BLANK.search(text, position)) or not position:
        value, position = decoder.raw_decode(text, start.start() if start else 0)
        yield from value if isinstance(value, list) else [value]


_NOT_BLANK = re.compile(r"\S")


def _nbest(alternatives: list[dict[str, Any]], key: str) -> NBest:
    # A confidence of 0 means that it is not set.
    return parse_nbest(
        [
            {"text": each[key].strip(), "confidence": each.get("confidence") or None}
            for each in alternatives
        ]
    )
