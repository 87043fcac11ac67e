"""What `suc rescore` can be told. The defaults are in `configs/`."""

from typing import Any

from pydantic import PositiveInt, field_validator

from suc_torch.files import UserPath
from suc_torch.pipeline.settings import LanguageModelSettings, Section, Seed
from suc_torch.rescoring.objectives import OBJECTIVES


class OptionalLanguageModel(LanguageModelSettings):
    order: PositiveInt | None  # type: ignore[assignment]


class RescoreSettings(Section):
    seed: Seed
    cache_dir: UserPath
    language: str
    features: dict[str, Any]
    lm: OptionalLanguageModel
    objective: str
    starts: PositiveInt
    select: bool

    @field_validator("objective")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in OBJECTIVES:
            raise ValueError(f"choose from {', '.join(OBJECTIVES)}")
        return name
