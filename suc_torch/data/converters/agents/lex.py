"""An Amazon Lex bot, of version 1 or 2. Its examples are templates, such as `a {size} latte`."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from suc_torch.data.converters.agents.agent import Agent, choose_locale
from suc_torch.data.converters.agents.export import Export
from suc_torch.data.slots import Marked
from suc_torch.data.utterance import Slot
from suc_torch.data.value_lists import ValueLists, add_value
from suc_torch.errors import located

FALLBACK = "AMAZON.FallbackIntent"
# An intent with few templates has each filled several times, with other values.
MIN_EXAMPLES = 20
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def read_lex_v1(export: Export, language: str, agent: Agent) -> None:
    types = ValueLists()
    for name in export.find("*.json"):
        with export.json(name) as content:
            bot = content["resource"]
            choose_locale([bot.get("locale", language)], language, agent)
            for kind in bot.get("slotTypes", []):
                for entry in kind.get("enumerationValues", []):
                    add_value(types, kind["name"], entry["value"], entry.get("synonyms") or [])
            for intent in bot.get("intents", [bot]):  # An intent can be exported alone.
                slots = {each["name"]: each["slotType"] for each in intent.get("slots", [])}
                lists = _lists_of(slots, types, agent)
                _add(agent, intent, intent.get("sampleUtterances", []), lists, export.place(name))


def read_lex_v2(export: Export, language: str, agent: Agent) -> None:
    types = ValueLists()
    locales = {name.parts[-4] for name in export.find("*/Intents/*/Intent.json")}
    with located(export.path):
        locale = choose_locale(locales, language, agent)
    for name in export.find(f"{locale}/SlotTypes/*/SlotType.json"):
        with export.json(name) as kind:
            for entry in kind.get("slotTypeValues") or []:
                synonyms = [each["value"] for each in entry.get("synonyms") or []]
                add_value(types, kind["name"], entry["sampleValue"]["value"], synonyms)
    slots: dict[str, dict[str, str]] = {}
    for name in export.find(f"{locale}/Intents/*/Slots/*/Slot.json"):
        with export.json(name) as slot:
            slots.setdefault(name.parts[-4], {})[slot["name"]] = slot["slotTypeName"]
    for name in export.find(f"{locale}/Intents/*/Intent.json"):
        with export.json(name) as intent:
            templates = [each["utterance"] for each in intent.get("sampleUtterances") or []]
            lists = _lists_of(slots.get(name.parent.name, {}), types, agent)
            _add(agent, intent, templates, lists, export.place(name))


def _lists_of(slots: Mapping[str, str], types: ValueLists, agent: Agent) -> ValueLists:
    """Those of an intent's slots, given the type of each."""
    lists = {slot: types.get(kind) or agent.given.get(slot) for slot, kind in slots.items()}
    agent.skipped[
        "slots of built-in or pattern types, for which data.values can list some values"
    ].update(f"{slot} ({slots[slot]})" for slot in slots if not lists[slot])
    return {slot: values for slot, values in lists.items() if values}


def _add(
    agent: Agent, intent: Mapping[str, Any], templates: Sequence[str], lists: ValueLists, place: str
) -> None:
    label = None if intent.get("parentIntentSignature") == FALLBACK else intent["name"]
    examples = list(_filled(templates, lists))
    agent.add_intent(label, examples, place)
    used = {slot.name for each in examples for slot in each.slots}
    agent.skipped["slots that no example has"].update(lists.keys() - used)
    for slot in sorted(used):
        for value, synonyms in lists[slot].items():
            add_value(agent.values, slot, value, synonyms)


def _filled(templates: Sequence[str], lists: ValueLists) -> Iterator[Marked]:
    """Each slot goes through its values in a random order. One that has none is left blank."""
    shuffle, uses = random.Random(0).sample, Counter[str]()
    values = {slot: shuffle(sorted(each), len(each)) for slot, each in lists.items()}

    def fill(slot: str) -> str | Slot:
        if slot not in values:
            return ""
        uses[slot] += 1
        value = values[slot][uses[slot] % len(values[slot])]
        return Slot(slot, value, value)

    for template in templates:
        parts = _PLACEHOLDER.split(template)
        yield from dict.fromkeys(
            Marked.joined(fill(part) if at % 2 else part for at, part in enumerate(parts))
            for _ in range(math.ceil(MIN_EXAMPLES / len(templates)))
        )
