"""The LMs that a run starts with."""

from collections import Counter

from suc_torch.data.bags import Indices
from suc_torch.data.text import Normaliser
from suc_torch.lm.ngram import NgramLM
from suc_torch.pipeline.prepare import Inputs
from suc_torch.pipeline.slot_data import SlotData
from suc_torch.sharing import gathered


def language_models(
    inputs: Inputs, slots: SlotData | None, folds: list[Indices], normalise: Normaliser, order: int
) -> tuple[NgramLM, list[NgramLM]]:
    """That of the whole training set, and the one to decode each of its rows with."""
    train = inputs.corpus.train
    if inputs.lm:
        return inputs.lm, [inputs.lm] * len(train)
    rows = train + inputs.corpus.dev
    # Without a transcript, the recogniser's best guess has to do.
    sentences = [normalise(row.first_guess if row.text is None else row.text) for row in rows]
    extra = Counter(map(normalise, inputs.extra_text))
    # A typed dev row is never decoded, so the LM cannot flatter it.
    usable = [n for n, row in enumerate(rows) if n < len(train) or row.source is None]

    def estimate(left_out: set[int], more: Counter[str]) -> NgramLM:
        kept = [row for row in usable if row not in left_out]
        own = slots.lm_text(kept, sentences) if slots else Counter(sentences[row] for row in kept)
        return NgramLM.estimate([*own, *more], order, [*own.values(), *more.values()])

    # Beside another recogniser's lists, the LM counts for too little to be worth that much more.
    decoded = (row for row in inputs.surplus if row.text and row.nbest is None)
    lm = estimate(
        set(), sum(gathered(Counter(normalise(row.text or "") for row in decoded)), extra)
    )
    lms = [lm] * len(train)
    if len(folds) > 1 and any(each.source is not None for each in train):
        for fold in folds:
            of_others = estimate(set(fold.tolist()), extra)
            for row in fold:
                lms[row] = of_others
    return lm, lms
