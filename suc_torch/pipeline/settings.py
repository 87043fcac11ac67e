"""What a training run can be told. The defaults are in `configs/`."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from suc_torch.errors import InputError
from suc_torch.files import UserPath, read_lines
from suc_torch.lm.ngram import NgramLM
from suc_torch.nbest.batch import NOISE_WIDTH
from suc_torch.pipeline.decoder_tuning import TunableDecoder
from suc_torch.training.recipe import Recipe, Section

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class LanguageModelSettings(Section):
    order: PositiveInt
    arpa: UserPath | None
    text: UserPath | None

    def read(self) -> tuple[NgramLM | None, list[str]]:
        """The LM in `arpa`, and the sentences in `text`."""
        if self.arpa and self.text:
            raise InputError("lm.text is for an LM that is estimated here; it cannot join lm.arpa")
        lines = [line for line in read_lines(self.text) if line.strip()] if self.text else []
        return NgramLM.from_arpa(self.arpa, lowercase=True) if self.arpa else None, lines


class SynthesisSettings(Section):
    snr: tuple[float, float]
    held_out_voice: bool


class _ClassifierSettings(Section):
    # What the default recipe takes its own values from.
    recipe_defaults: dict[str, float]

    @property
    def fit_arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name", "recipe_defaults"})


class MaxEntSettings(_ClassifierSettings):
    name: Literal["maxent"]
    order: PositiveInt
    variance: PositiveFloat


class _NeuralSettings(_ClassifierSettings):
    width: Annotated[int, Field(ge=1, le=NOISE_WIDTH)]
    passes: NonNegativeInt
    step: PositiveFloat
    batch_size: PositiveInt


class NetworkSettings(_NeuralSettings):
    name: Literal["network"]


class EncoderSettings(_NeuralSettings):
    name: Literal["encoder"]
    pretrained: str


class TrainSettings(Section):
    seed: Seed
    target_precision: Annotated[float, Field(gt=0, lt=1)] | None
    cache_dir: UserPath
    speak: bool | None = False  # None speaks a training set that has nothing but text.
    synthesis: SynthesisSettings
    acoustic_model: str
    embedding: str | None
    out_of_scope_label: str | None
    language: str
    lm: LanguageModelSettings
    features: dict[str, Any]
    scorers: dict[str, dict[str, Any]]
    decoder: TunableDecoder
    classifier: MaxEntSettings | NetworkSettings | EncoderSettings = Field(discriminator="name")
    recipe: Recipe
    trainer: dict[str, Any]
