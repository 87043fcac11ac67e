"""What is taken from an export."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from suc_torch.data.fields import parse_name, parse_text
from suc_torch.data.labels import USUAL_OUT_OF_SCOPE_LABEL
from suc_torch.data.slots import Marked
from suc_torch.data.utterance import Utterance
from suc_torch.data.value_lists import ValueLists
from suc_torch.errors import InputError

NAMES_SHOWN = 10


@dataclass
class Agent:
    """Each kind of export has a function that fills one.

    Attributes:
        given: The user's own lists, for slots whose values the export lacks.
        skipped: The names of what was left out, under the words for their kind.
    """

    given: ValueLists = field(default_factory=dict)
    examples: list[Utterance] = field(default_factory=list)
    values: ValueLists = field(default_factory=dict)
    skipped: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add_intent(self, name: str | None, examples: Iterable[Marked], place: str) -> None:
        """With no name, it is the fallback, whose examples fit no class."""
        label = USUAL_OUT_OF_SCOPE_LABEL if name is None else parse_name(name, "an intent's name")
        kept = [(number, each) for number, each in enumerate(examples, 1) if each.text.strip()]
        if name and not kept:
            self.skipped["intents with no examples"].add(name)
        for number, (text, slots) in kept:
            row_id, origin = str(len(self.examples) + 1), f"{place}, example {number}"
            self.examples.append(
                Utterance(row_id, label, parse_text(text, "text"), slots=slots, origin=origin)
            )

    def notes(self) -> list[str]:
        return [
            f"skipped {kind}: {', '.join(sorted(names)[:NAMES_SHOWN])}"
            + f" and {len(names) - NAMES_SHOWN} more" * (len(names) > NAMES_SHOWN)
            for kind, names in self.skipped.items()
            if names
        ]


def choose_locale(locales: Collection[str], language: str, agent: Agent) -> str:
    """`en` stands for `en_US` too."""

    def plain(code: str) -> str:
        return code.lower().replace("-", "_")

    alike = sorted(each for each in locales if plain(each).split("_")[0] == language.split("_")[0])
    chosen = [each for each in alike if plain(each) == plain(language)] or alike
    if len(chosen) != 1:
        raise InputError(
            f"it is in {', '.join(sorted(locales)) or 'no language'}; choose with language=..."
        )
    agent.skipped["other languages"].update(set(locales) - set(chosen))
    return chosen[0]
