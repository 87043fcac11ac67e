"""The built-in corpus: what callers might say to a bank, in eight classes.

A language model wrote and labelled every sentence, one by one and from no templates. It is there
to try the pipeline on, not to measure it.
"""

from dataclasses import replace
from pathlib import Path

from suc_torch.data.corpus import Corpus
from suc_torch.data.labelled import read_labelled


def load(data_root: Path) -> Corpus:
    """The corpus ships with the package, so `data_root` is not used."""
    folder = Path(__file__).with_name("bank_calls_text")
    splits = read_labelled({split: folder / f"{split}.csv" for split in Corpus._fields})
    return Corpus(
        *([replace(row, id=f"{split}-{row.id}") for row in rows] for split, rows in splits.items())
    )
