"""Rebuild the tables of docs/scale.md, on generated data.

python -m benchmarks.scale [--tables classes million emissions lm]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import generated
from benchmarks.runs import measured
from benchmarks.tables import heading, row
from suc_torch import BeamSearch, NgramLM

# Each stage ends with the line of the log that starts like this.
STAGES = {
    "Start and read": "Fitting the initial",
    "Initial models": "Iteration 0",
    "First pass": "Iteration 1",
    "Second pass": "Iteration 2",
    "Calibrate and report": "The model, ",
}
# Generated words mean nothing to a pretrained embedding.
SETTINGS = ["embedding=null", "recipe.outer_iterations=2", "recipe.inner_iterations=1"]
UTTERANCES_DECODED = 500


def classes_table(output: Path) -> None:
    heading("2,000 classes, 10-best", *(f"{name}, s" for name in STAGES), "Peak GB", "Test CER %")
    for utterances in (10_000, 100_000):
        folder = output / f"lists-{utterances}"
        data = generated.write_corpus(folder, 2000, utterances)
        row(f"{utterances:,} utterances", *_train(data, folder / "run"))


def million_table(output: Path) -> None:
    heading(
        "A million 10-best lists, 50 classes",
        *(f"{name}, s" for name in STAGES),
        "Peak GB a process",
        "Test CER %",
    )
    data = generated.write_corpus(output / "million", 50, 1_000_000)
    options = [*data, "classifier.batch_size=1024", "classifier.passes=2"]
    os.environ["OMP_NUM_THREADS"] = "1"  # A core for each process.
    for name, ranks in {"One process": [], "Two": ["trainer=ddp_cpu"]}.items():
        row(name, *_train([*options, *ranks], output / "million/run"))


def emissions_table(output: Path) -> None:
    heading("20 classes, emissions", *(f"{name}, s" for name in STAGES), "Peak GB", "Test CER %")
    for utterances in (2000, 20_000):
        folder = output / f"emissions-{utterances}"
        data = generated.write_corpus(folder, 20, utterances, emissions=True)
        megabytes = (folder / "train.npz").stat().st_size / 1e6
        row(f"{utterances:,} utterances, {megabytes:.0f} MB", *_train(data, folder / "run"))


def lm_table(output: Path) -> None:
    heading(
        "ARPA trigram", "Load, s", "Build the decoder, s", "Decode, × real time", "1-best right, %"
    )
    for share in (12, 1):
        language, path = generated.Language(20), output / f"lm-{share}.arpa"
        texts = [each["text"] for each in language.rows(UTTERANCES_DECODED)]
        emissions = list(map(language.emissions, texts))
        generated.write_lm(path, language, generated.SENTENCES_OF_A_LARGE_LM // share)
        times = [time.perf_counter()]
        lm = NgramLM.from_arpa(path)
        times.append(time.perf_counter())
        search = BeamSearch(lm, generated.TOKENS)
        search(emissions[0])
        times.append(time.perf_counter())
        lists = search.decode_all(emissions)
        speed = sum(map(len, emissions)) / 50 / (time.perf_counter() - times[-1])
        right = sum(nbest[0].text == text for nbest, text in zip(lists, texts, strict=True))
        load, build = times[1] - times[0], times[2] - times[1]
        row(f"{len(lm.trie) - 1:,} n-grams", load, build, f"{speed:,.0f}", 100 * right / len(texts))


def _compile(output: Path) -> None:
    """So that the first row does not pay for Numba's compiler."""
    folder = output / "warm-up"
    _train(generated.write_corpus(folder, 20, 200, emissions=True), folder / "run")


def _train(data: Sequence[str], folder: Path) -> list[float]:
    """The seconds of each of STAGES, the peak memory, and the test CER."""
    command = measured("train", *data, *SETTINGS, f"output_dir={folder}", "overwrite=true")
    seconds, last = [], time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr is not None
        for line in process.stderr:
            sys.stderr.write(line)
            if line.startswith(tuple(STAGES.values())):
                seconds.append(time.perf_counter() - last)
                last += seconds[-1]
        peak = process.communicate()[0]
    if process.returncode:
        sys.exit(f"{folder}: the run failed")
    cer = json.loads((folder / "metrics.json").read_text())["test"]["cer"]
    return [*seconds, float(peak), cer]


TABLES = {
    "classes": classes_table,
    "million": million_table,
    "emissions": emissions_table,
    "lm": lm_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/scale"))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    _compile(arguments.output)
    for table in arguments.tables:
        TABLES[table](arguments.output)


if __name__ == "__main__":
    main()
