"""Rasa's training data in YAML, of version 2 or 3."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.converters.agents.export import Export
from suc_torch.data.slots import read_marks
from suc_torch.data.value_lists import ValueLists, add_value, parse_yaml

_NLU_KEY = re.compile(r"^nlu *:", re.MULTILINE)
_ROLE = re.compile(r'"role"\s*:\s*"([^"]+)"')
_UNREAD_MARKS = {
    "groups": re.compile(r'"group"\s*:'),
    "second entities of one mark": re.compile(r"\}\s*,\s*\{"),
}


def read_rasa(export: Export, language: str, agent: Agent) -> None:
    """Its files do not say which language they are in."""
    entities, synonyms, roles = ValueLists(), defaultdict[str, list[str]](list), set[str]()
    for name in _training_files(export, agent):
        with export.text(name) as text:
            roles.update(_ROLE.findall(text))
            agent.skipped["parts of marks"].update(
                k for k, v in _UNREAD_MARKS.items() if v.search(text)
            )
            for item in parse_yaml(text)["nlu"] or []:
                if "intent" in item:
                    place = f"{export.place(name)}, {item['intent']}"
                    agent.add_intent(
                        item["intent"], list(map(read_marks, _lines(item, agent))), place
                    )
                elif "synonym" in item:
                    synonyms[item["synonym"]] += _lines(item, agent)
                elif "lookup" in item:
                    for value in _lines(item, agent):
                        add_value(entities, item["lookup"], value)
                elif "regex" in item:
                    agent.skipped["regular expressions"].add(item["regex"])
    _add_values(agent, entities, synonyms, roles)


def _training_files(export: Export, agent: Agent) -> list[PurePosixPath]:
    """A project keeps them in `data`, and has its test examples elsewhere."""
    names = []
    for name in export.find("*.yml") + export.find("*.yaml"):
        with export.text(name) as text:
            names += [name] if _NLU_KEY.search(text) else []
    in_data = [name for name in names if "data" in name.parts[:-1]]
    training = in_data or [name for name in names if "test" not in str(name)] or names
    agent.skipped["files that are not its training data"].update(map(str, {*names} - {*training}))
    return training


def _lines(item: Mapping[str, Any], agent: Agent) -> list[str]:
    """They are a block of lines that start with a dash, or a list."""
    examples = item.get("examples") or []
    if not isinstance(examples, str):
        return [(each if isinstance(each, str) else each["text"]).strip() for each in examples]
    lines = [line.strip() for line in examples.splitlines() if line.strip()]
    agent.skipped["lines that start with no dash"].update(e for e in lines if e[0] not in "-#")
    return [line[1:].strip() for line in lines if line[0] == "-"]


def _add_values(
    agent: Agent, entities: ValueLists, synonyms: dict[str, list[str]], roles: set[str]
) -> None:
    """Synonyms hold for every entity, and the roles of an entity share its values."""

    def entity_of(slot: str) -> str:
        entity, _, role = slot.rpartition(".")
        return entity if entity and role in roles else slot

    slots = [slot for each in agent.examples for slot in each.slots or ()]
    for slot in slots:
        add_value(entities, entity_of(slot.name), slot.value)
        if slot.text.strip() != slot.value:
            synonyms[slot.value].append(slot.text.strip())
    names = sorted({slot.name for slot in slots})
    agent.skipped["lookup tables that no example has"].update(
        entities.keys() - map(entity_of, names)
    )
    meanings = {each.lower(): value for value, same in synonyms.items() for each in same}
    for name in names:
        for written in entities[entity_of(name)]:
            value = written if written in synonyms else meanings.get(written.lower(), written)
            add_value(agent.values, name, value, synonyms.get(value, ()))
