"""The slots of a run's training and dev rows, and what is made of any subset of them."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.data.value_lists import ValueLists
from suc_torch.errors import InputError
from suc_torch.nbest.lists import NBestList
from suc_torch.slots import examples as learning
from suc_torch.slots.examples import SlotExample
from suc_torch.slots.expansion import expanded
from suc_torch.slots.filler import SlotFiller
from suc_torch.slots.fitting import fit_tagger
from suc_torch.slots.tagger import Tagger
from suc_torch.slots.values import SlotValues

log = logging.getLogger(__name__)

FAULTS_SHOWN = 10
_BROKEN_MARK = re.compile(r"\] ?[({]")


@dataclass(frozen=True)
class SlotData:
    """`examples` has one for each of `rows` whose slots were found in its words."""

    rows: Sequence[Utterance]
    listed: SlotValues
    examples: list[SlotExample | None]

    @classmethod
    def of(cls, rows: Sequence[Utterance], lists: ValueLists, normalise: Normaliser) -> Self | None:
        """None if no row has a slot."""
        names = {slot.name for row in rows for slot in row.slots or ()}
        if lists and names.isdisjoint(lists):
            raise InputError(
                f"no training row has a slot that data.values lists, such as {min(lists)}; "
                "give rows their slots, or mark them as in [large](size)"
            )
        if unused := sorted(lists.keys() - names):
            log.warning("warning: no training row has the listed slot(s) %s", ", ".join(unused))
        if not names:
            return None
        listed = SlotValues.listed(
            {name: lists[name] for name in lists if name in names}, normalise
        )
        examples = learning.read_examples(rows, listed)
        values = learning.with_values_of(rows, listed)
        for name, kept, lost in islice(values.clashes(), FAULTS_SHOWN):
            message = "warning: %s: %r sounds like %r, and will be given as that; spell it out"
            log.warning(message, name, lost, kept)
        for row in islice(
            (row for row in rows if _BROKEN_MARK.search(row.text or "")), FAULTS_SHOWN
        ):
            log.warning("warning: %s: a mark must be like [large](size)", row.origin or row.id)
        return cls(rows, listed, learning.with_rows_that_have_none(examples, rows, values))

    def with_hypotheses(self, lists: Sequence[NBestList]) -> Self:
        """Given each row's list."""
        examples = []
        for example, row, nbest in zip(self.examples, self.rows, lists, strict=True):
            example = example or learning.from_hypotheses(row, nbest.texts, self.listed)
            examples.append(example and example.heard_as(nbest.texts))
        return replace(self, examples=examples)

    def lm_text(self, rows: Sequence[int], sentences: Sequence[str]) -> dict[str, float]:
        """Weighted sentences. `sentences` has each row's own, for those that are no example."""
        text = defaultdict(float, expanded([e.said for e in self._taken(rows)], self._values(rows)))
        for row in rows:
            if self.examples[row] is None:
                text[sentences[row]] += 1
        return text

    def fit(self, rows: Sequence[int], labels: Sequence[str], seed: int) -> SlotFiller:
        examples = [each for each in self._taken(rows) if each.label in labels]
        if not any(each.said.spans for each in examples):
            raise InputError("no training row's slots were heard in it; give some rows their text")
        values = learning.with_mishearings(self._values(rows), examples)
        return SlotFiller.of(fit_tagger(examples, values, labels, seed), values, examples)

    def refit(self, rows: Sequence[int], tagger: Tagger) -> SlotFiller:
        """All but the tagger, which is slow to fit."""
        examples = self._taken(rows)
        return SlotFiller.of(
            tagger, learning.with_mishearings(self._values(rows), examples), examples
        )

    def _taken(self, rows: Sequence[int]) -> list[SlotExample]:
        return [example for row in rows if (example := self.examples[row])]

    def _values(self, rows: Sequence[int]) -> SlotValues:
        return learning.with_values_of([self.rows[row] for row in rows], self.listed)
