"""A Dialogflow ES agent."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from suc_torch.data.converters.agents.agent import Agent, choose_locale
from suc_torch.data.converters.agents.export import Export
from suc_torch.data.slots import Marked
from suc_torch.data.utterance import Slot
from suc_torch.data.value_lists import ValueLists, add_value
from suc_torch.errors import located

PHRASES, ENTRIES = "_usersays_", "_entries_"
_REFERENCE = re.compile(r"(?<!\S)@[\w.-]+")


def read_dialogflow(export: Export, language: str, agent: Agent) -> None:
    phrase_files = export.find(f"intents/*{PHRASES}*.json")
    with located(export.path):
        locale = choose_locale(
            {n.stem.rpartition(PHRASES)[2] for n in phrase_files}, language, agent
        )
    entities = _read_entities(export, locale, agent)
    for name in export.find("intents/*.json"):
        if PHRASES in name.stem:
            continue
        with export.json(name) as intent:
            label = None if intent.get("fallbackIntent") else intent["name"]
            parameters = [p for r in intent.get("responses", []) for p in r.get("parameters", [])]
            types = {each["name"]: each.get("dataType", "") for each in parameters}
            if intent.get("priority", 0) < 0:
                agent.skipped["intents that are switched off"].add(intent["name"])
                continue
        examples, phrases = [], _beside(name, PHRASES + locale)
        if phrases in export.files:
            with export.json(phrases) as entries:
                examples = list(_examples(entries, types, agent))
        agent.add_intent(label, examples, export.place(phrases))
        for slot in {slot.name for each in examples for slot in each.slots}:
            if (kind := types.get(slot, "")).startswith("@sys."):
                agent.skipped[
                    "the values of system entities, whose slots give the words heard"
                ].add(kind)
            for value, synonyms in entities.get(kind.removeprefix("@"), {}).items():
                add_value(agent.values, slot, value, synonyms)


def _read_entities(export: Export, locale: str, agent: Agent) -> ValueLists:
    entities: ValueLists = {}
    for name in export.find("entities/*.json"):
        if (
            ENTRIES in name.stem
            or (entries_file := _beside(name, ENTRIES + locale)) not in export.files
        ):
            continue
        with export.json(name) as entity:
            kind, is_pattern = entity["name"], entity.get("isRegexp")
        with export.json(entries_file) as entries:
            for entry in entries:
                if is_pattern or _REFERENCE.search(entry["value"]):
                    agent.skipped["the patterns of regexp and composite entities"].add(kind)
                else:
                    add_value(entities, kind, entry["value"], entry.get("synonyms", []))
    return entities


def _examples(phrases: list[Any], types: dict[str, str], agent: Agent) -> Iterator[Marked]:
    """A phrase may name a parameter that its intent does not, which is added to `types`."""
    for phrase in phrases:
        example = Marked.joined(_part(each, types) for each in phrase["data"])
        if phrase.get("isTemplate") and _REFERENCE.search(example.text):
            agent.skipped["phrases in template mode"].add(example.text)
        else:
            yield example


def _part(piece: Mapping[str, Any], types: dict[str, str]) -> str | Slot:
    text, name = piece.get("text", ""), piece.get("alias")
    if not (name and text.strip()) or piece.get("meta") == "@sys.ignore":
        return text
    types.setdefault(name, piece.get("meta", ""))
    return Slot(name, " ".join(text.split()), text)


def _beside(name: PurePosixPath, ending: str) -> PurePosixPath:
    return name.with_name(f"{name.stem}{ending}.json")
