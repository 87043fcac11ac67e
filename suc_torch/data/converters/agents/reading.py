"""Telling which kind of export a path is."""

import logging
from collections.abc import Callable
from pathlib import Path

from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.converters.agents.dialogflow import read_dialogflow
from suc_torch.data.converters.agents.export import Export
from suc_torch.data.converters.agents.lex import read_lex_v1, read_lex_v2
from suc_torch.data.converters.agents.rasa import read_rasa
from suc_torch.data.value_lists import ValueLists
from suc_torch.errors import InputError

log = logging.getLogger(__name__)

# A folder that holds one of these is an export.
FOLDER_SIGNS = (
    "agent.json",
    "*/BotLocales",
    "Bot.json",
    "nlu.y*ml",
    "data/nlu.y*ml",
    "data/nlu/*.y*ml",
    "domain.y*ml",
    "*_Export.json",
)
LEX_V1_SIGN, OPENING_BYTES = b'"importType"', 4096
# The first whose files are there reads the export.
READERS: dict[str, Callable[[Export, str, Agent], None]] = {
    "intents/*_usersays_*.json": read_dialogflow,
    "Intents/*/Intent.json": read_lex_v2,
    "*.yml": read_rasa,
    "*.yaml": read_rasa,
}


def agent_or_path(path: Path, language: str, given: ValueLists | None = None) -> Agent | Path:
    """The path comes back if it is no export."""
    return read_agent(path, language, given) if _is_export(path) else path


def _is_export(path: Path) -> bool:
    if path.is_dir():
        return any(any(path.glob(sign)) for sign in FOLDER_SIGNS)
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return LEX_V1_SIGN in file.read(OPENING_BYTES)
    return path.suffix.lower() in (".zip", ".yml", ".yaml") and path.is_file()


def read_agent(path: Path, language: str, given: ValueLists | None = None) -> Agent:
    """What is left out is logged."""
    export, agent = Export(path), Agent(given or {})
    read = next((read for pattern, read in READERS.items() if export.find(pattern)), None)
    if read is None and any(LEX_V1_SIGN in content for content in export.files.values()):
        read = read_lex_v1
    if read:
        read(export, language, agent)
    if not agent.examples:
        raise InputError(f"{path}: it holds no examples of Dialogflow ES, Amazon Lex or Rasa")
    for note in agent.notes():
        log.warning("%s: %s", path, note)
    return agent
