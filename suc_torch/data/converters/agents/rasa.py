"""Rasa's training data in YAML, of version 2 or 3."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.converters.agents.export import Export
from suc_torch.data.slots import read_marks
from suc_torch.data.value_lists import ValueLists, add_value, parse_yaml


def read_rasa(export: Export, language: str) -> Agent:
    """Its files do not say which language they are in."""
    agent, entities, synonyms = Agent(), ValueLists(), defaultdict[str, list[str]](list)
    for name in export.find("*.yml") + export.find("*.yaml"):
        with export.text(name) as text:
            for item in (parse_yaml(text) or {}).get("nlu") or []:
                if "intent" in item:
                    examples = list(map(read_marks, _lines(item)))
                    agent.add_intent(
                        item["intent"], examples, f"{export.place(name)}, {item['intent']}"
                    )
                elif "synonym" in item:
                    synonyms[item["synonym"]] += _lines(item)
                elif "lookup" in item:
                    for value in _lines(item):
                        add_value(entities, item["lookup"], value)
                elif "regex" in item:
                    agent.skipped["regular expressions"].add(item["regex"])
    _add_values(agent, entities, synonyms)
    return agent


def _lines(item: Mapping[str, Any]) -> list[str]:
    """They are a block of lines that start with a dash, or a list."""
    examples = item.get("examples") or []
    if isinstance(examples, str):
        lines = (line.strip() for line in examples.splitlines())
        return [line[1:].strip() for line in lines if line.startswith("-")]
    return [(each if isinstance(each, str) else each["text"]).strip() for each in examples]


def _add_values(agent: Agent, entities: ValueLists, synonyms: Mapping[str, list[str]]) -> None:
    """Synonyms hold for every entity, and the roles of an entity share its values."""
    slots = [slot for each in agent.examples for slot in each.slots or ()]
    for slot in slots:
        add_value(entities, _entity(slot.name), slot.value, [slot.text])
    names = sorted({slot.name for slot in slots})
    agent.skipped["lookup tables that no example has"].update(entities.keys() - map(_entity, names))
    meanings = {each.lower(): value for value, same in synonyms.items() for each in same}
    for name in names:
        for written, texts in entities[_entity(name)].items():
            value = meanings.get(written.lower(), written)
            add_value(agent.values, name, value, [*texts, *synonyms.get(value, ())])


def _entity(slot: str) -> str:
    return slot.partition(".")[0]
