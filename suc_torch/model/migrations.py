"""Bringing the models of earlier releases to the present format."""

from typing import Any

import torch

from suc_torch.model.descriptions import Tensors
from suc_torch.nbest.scores import ScoreReader

Fields = dict[str, Any]


def from_format_1(fields: Fields, tensors: Tensors) -> tuple[Fields, Tensors]:
    """Format 1 had a discriminant of fixed terms, and two experts that were fused with it.

    The fusion was softmax(a × discriminant + b × SVM + c × sound). That is a scale of `a` on one D
    in which those two have the weights b / a and c / a.
    """
    if fields["kind"] == "rescorer":
        return fields | {"tuned_scores": None}, tensors
    converted = _Converter(fields, tensors)
    converted.add_ranking_scorers()
    scales = converted.add_class_scorers()
    kept = {"lm.keys": tensors["lm.keys"], "calibration.scales": scales}
    kept |= {
        f"calibration.{name}": tensors[f"fusion.{name}"] for name in ("confidences", "correct")
    }
    kept["calibration.speakers"] = torch.arange(len(tensors["fusion.correct"]))
    added = {
        "scorers": converted.scorers,
        "text_features": converted.text_features,
        "score_reader": _score_reader(fields, tensors),
        "acoustic_adapts": False,
        "out_of_scope_label": None,
        "embedder": None,
    }
    return fields | added, kept | converted.tensors


def _score_reader(fields: Fields, tensors: Tensors) -> ScoreReader:
    """Format 1 does not say which kind of scores a model was trained on."""
    if fields["normaliser"]["letters"]:  # Only a model of emissions knows their letters.
        return ScoreReader(("decoder",))
    # The weights of the LM's two terms start at 1. The paper's recipe, which alone has no limit of
    # hypotheses, leaves them there.
    any_acoustic = fields["hypotheses"] is None or bool((tensors["weights"][0, :2] != 1).any())
    return ScoreReader(("score", "confidence", "order"), any_acoustic)


class _Converter:
    def __init__(self, fields: Fields, tensors: Tensors) -> None:
        self.old_fields, self.old = fields, tensors
        self.scorers: Fields = {}
        self.text_features: Fields = {}
        self.tensors: Tensors = {}

    def add_ranking_scorers(self) -> None:
        old, face_value = self.old, torch.tensor([[1.0, 0.0, 0.0, 0.0, 1.0]])
        change, initial, spelling, words, recogniser = torch.cat([old["weights"], face_value]).T
        lm = {name: old[name] for name in ("lm.log_probs", "lm.backoffs")}
        lm["initial"] = torch.stack([old["initial_log_probs"], old["initial_backoffs"]])
        lm["initial_share"] = initial / change
        self._add("recogniser", recogniser)
        self._add("lm", change, state=lm, shared={"trie": "trie"})
        self._add("words", words)
        self._add("spelling", spelling, shared={"trie": "trie"})
        if self.old_fields["features"]:
            state = {"weights": old["feature_weights"], "spreads": old["feature_spreads"]}
            self._add(
                "sentence", torch.ones(3), state=state, shared={"features": "sentence_features"}
            )

    def add_class_scorers(self) -> torch.Tensor:
        """Returns the calibration's scales."""
        old, fields, classes = self.old, self.old_fields, len(self.old_fields["labels"])
        fusion, sound = old["fusion.weights"], old.get("acoustic_expert")
        # A class without recordings had no weights, but a bias that counted against it.
        has_say = torch.ones(classes, dtype=torch.bool) if sound is None else sound[:-1].any(dim=0)
        # The sound is kept from such a class inside D, which needs one scale for all lists.
        scales = fusion[:, 0] if has_say.all() else torch.ones(2, dtype=fusion.dtype)
        weights = (fusion / scales[:, None]).T

        kind, arguments = fields["classifier_kind"], dict(fields["classifier"])
        if kind == "encoder":
            arguments |= {"pooling": "mean", "prefix": ""}
        state = {
            k.removeprefix("classifier."): v for k, v in old.items() if k.startswith("classifier.")
        }
        self._add("classifier", weights[0], arguments, state, kind=kind)
        if fields["list_features"]:
            table = [old[f"list_expert.{name}"] for name in ("starts", "items", "counts")]
            arguments = fields["list_features"] | {"classes": classes, "size": len(table[1])}
            self._add("svm", weights[1], arguments, {f"table.{n}": v for n, v in enumerate(table)})
        if sound is not None:
            unheard = (~has_say).nonzero()[:, 0].tolist()
            arguments = {"classes": classes, "size": len(sound) - 1, "unheard": unheard}
            self._add(
                "sound", weights[2] * torch.tensor([0, 1]), arguments, {"weights": sound * has_say}
            )
        return scales

    def _add(
        self,
        name: str,
        weights: torch.Tensor,
        arguments: Fields | None = None,
        state: Tensors | None = None,
        shared: dict[str, str] | None = None,
        kind: str | None = None,
    ) -> None:
        plain, shared = {}, shared or {}
        for key, value in (arguments or {}).items():
            if isinstance(value, dict) and "rarity" in value:
                shared[key] = f"{name}_{key}"
                self.text_features[shared[key]] = value | {"idf": value["rarity"]}
            else:
                plain[key] = value
        self.scorers[name] = {
            "type": kind or name,
            "arguments": plain,
            "shared": shared,
            "weights": weights.tolist(),
        }
        self.tensors |= {f"scorers.{name}.{key}": value for key, value in (state or {}).items()}
