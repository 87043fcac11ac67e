"""Each request and answer, as OpenAPI describes it. `bodies` does the reading."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from suc_torch.model.prediction import Reason
from suc_torch.serving.bodies import MULTIPART, URLENCODED


class Hypothesis(BaseModel):
    text: str
    score: float | None = None
    am_score: float | None = None
    lm_score: float | None = None
    confidence: float | None = None


class Options(BaseModel):
    context: str = Field("", description="Text known before the caller speaks")
    labels: list[str] | None = Field(None, description="The only classes that are open")
    explain: bool = False


class TextRequest(Options):
    nbest: list[str | Hypothesis] | None = Field(None, description="Best first")
    text: str | None = None


class FormRequest(TextRequest):
    audio: bytes | None = Field(None, description="A recording, in place of nbest or text")
    channel: int | None = Field(None, description="The caller's, from 0")


class Alternative(BaseModel):
    label: str
    confidence: float


class Slot(BaseModel):
    name: str
    value: str = Field(description="The canonical one")
    text: str = Field(description="The words that were heard")


class Pair(BaseModel):
    label: str
    text: str
    D: float


class Ngram(BaseModel):
    ngram: str
    weight: float


class Reading(BaseModel):
    text: str
    belief: float
    slots: list[Slot]


class Explanation(BaseModel):
    pairs: list[Pair]
    nbest: list[Hypothesis]
    runner_up: str | None
    margins: dict[str, float]
    ngrams: list[Ngram]
    readings: list[Reading] | None = None


class Prediction(BaseModel):
    label: str
    confidence: float
    rejected: bool = Field(description="Whether it should not be routed")
    reason: Reason | None
    text: str
    alternatives: list[Alternative]
    slots: list[Slot]
    explanation: Explanation | None = None


class Rescored(BaseModel):
    text: str


class Refusal(BaseModel):
    detail: str


class Health(BaseModel):
    status: Literal["ok"]
    classes: int | None


REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": meaning}
    for status, meaning in {
        403: "It came from another site's page",
        408: "The request arrived too slowly",
        413: "It is too large, or too long",
        422: "Bad input",
        503: "There is no room now; send it again after Retry-After seconds",
    }.items()
}


def predict_request() -> dict[str, Any]:
    """`Hypothesis` is among the document's components, by way of `Prediction`."""

    def schema(kind: type[BaseModel]) -> dict[str, Any]:
        whole = kind.model_json_schema(ref_template="#/components/schemas/{model}")
        return {"schema": {key: value for key, value in whole.items() if key != "$defs"}}

    content = {
        "application/json": schema(TextRequest),
        URLENCODED: schema(TextRequest),
        MULTIPART: schema(FormRequest),
        "audio/*": {"schema": {"type": "string", "format": "binary"}},
    }
    kinds = {"context": "string", "labels": "string", "explain": "boolean", "channel": "integer"}
    query = [
        {"name": name, "in": "query", "schema": {"type": kind}} for name, kind in kinds.items()
    ]
    return {"requestBody": {"required": True, "content": content}, "parameters": query}
