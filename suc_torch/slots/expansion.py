"""Text for the LM, in which every value of a slot stands wherever that slot does."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

from suc_torch.slots.annotation import Tagged, placeholder
from suc_torch.slots.values import SlotValues

# Of an example's weight, this much stays with its own values.
OWN_SHARE = 0.3
# Past this many sentences, a slot's values each get only some of its places, and reach the others
# by backing off.
SENTENCES_FOR_A_SLOT, MIN_PLACES = 20_000, 2

# A slot, and the tokens before and after it.
Place = tuple[str, str, str]


def expanded(examples: Sequence[Tagged], values: SlotValues) -> dict[str, float]:
    """Sentences and their weights. The copies of an example weigh 1 in all."""
    forms = {
        name: [form for value in each.values() for form in value.said]
        for name, each in values.by_slot.items()
    }
    places = [list(_places(each)) for each in examples]
    uses = Counter(place for each in places for place in each)
    copies, supplies = _plan(uses, forms)
    sentences: dict[str, float] = defaultdict(float)
    for example, own in zip(examples, places, strict=True):
        count = max((copies[place] for place in own), default=0)
        sentences[" ".join(example.words)] += OWN_SHARE if count else 1
        for _ in range(count):
            words = example.filled([next(supplies[place]) for place in own]).words
            sentences[" ".join(words)] += (1 - OWN_SHARE) / count
    # A slot whose rows have no transcripts has no known place, so its values stand alone.
    for name in sorted(forms.keys() - {name for name, _, _ in uses}):
        for value in values.by_slot[name].values():
            for form in value.said:
                sentences[form] += value.count + 1 / len(forms[name])
    return sentences


def _places(example: Tagged) -> Iterator[Place]:
    tokens = ["<s>", *example.frame(), "</s>"]
    at = 0
    for span in example.spans:
        at = tokens.index(placeholder(span.name), at + 1)
        yield span.name, tokens[at - 1], tokens[at + 1]


def _plan(
    uses: Counter[Place], forms: dict[str, list[str]]
) -> tuple[dict[Place, int], dict[Place, Iterator[str]]]:
    """How many copies each use of a place needs, and the forms that it is to take in turn."""
    shuffle, by_slot = random.Random(0).sample, defaultdict(list)
    for place in uses:
        by_slot[place[0]].append(place)
    copies, supplies = {}, dict[Place, Iterator[str]]()
    for name, places in by_slot.items():
        size = len(forms[name])
        share = min(size, math.ceil(max(SENTENCES_FOR_A_SLOT, MIN_PLACES * size) / len(places)))
        supply = cycle(shuffle(forms[name], size))
        for place in places:
            copies[place] = math.ceil(share / uses[place])
            supplies[place] = cycle(shuffle(forms[name], size)) if share == size else supply
    return copies, supplies
