"""The languages of Meta's MMS checkpoints, which name them by ISO 639-3."""

from collections.abc import Sequence

from suc_torch.errors import InputError

SCRIPTS = {"Arab": "arabic", "Cyrl": "cyrillic", "Deva": "devanagari", "Latn": "latin"}


def mms_language(language: str, known: Sequence[str], what: str) -> str:
    """The one of `known` that is nearest to a code such as de; some also name a script."""
    import langcodes  # Its tables take a while to load.

    if language in known:
        return language
    wanted = langcodes.Language.get(language).maximize()
    # MMS has a few languages under the name of their main variety: Mandarin, for Chinese.
    found = [name for name in known if _code(name) == wanted.to_alpha3()] or [
        name
        for name in known
        if langcodes.Language.get(_code(name)).prefer_macrolanguage().language == wanted.language
    ]
    if not found:
        raise InputError(f"{what} has no adapter for language={language}; try its ISO 639-3 code")
    script = SCRIPTS.get(wanted.script or "")
    return next((name for name in found if name.endswith(f"script_{script}")), found[0])


def _code(name: str) -> str:
    return name.partition("-")[0]
