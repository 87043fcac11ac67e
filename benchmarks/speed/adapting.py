"""A pass of `recipe=adapt`, beside transformers' Trainer with peft on the same recordings.

The peer has the same adapters and batch size, and only a CTC loss: no lists and no augmentation.
"""

from collections.abc import Sequence
from pathlib import Path

import peft
import torch
import transformers

from benchmarks.passes import pass_seconds
from benchmarks.runs import CACHE
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import DEFAULT_MODEL
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row
from suc_torch.data.synthesis import with_speech
from suc_torch.data.utterance import Utterance
from suc_torch.precision import uses_bfloat16

RECORDINGS, BATCH_SIZE, RANK = 96, 16, 8
PEER_LAYERS = r".*\.layers\..*(_proj|_dense)"


def table(data: Path, output: Path) -> None:
    heading(f"A pass over {RECORDINGS} recordings", "Trainer and peft, s", "Ours, s", "Ratio")
    for corpus in ("clinc150", "fsdd"):
        rows = read_labelled({"test": data / corpus / "test.csv"}, limit=RECORDINGS)["test"]
        rows = with_speech(rows, CACHE)
        options = ["recipe=adapt", f"recipe.batch_size={BATCH_SIZE}"]
        ours = pass_seconds(list(map(manifest_row, rows)), options)
        peer = _peer_seconds(rows, output)
        row(corpus + " (synthetic speech)" * rows[0].synthetic, peer, ours, peer / ours)


def _peer_seconds(rows: Sequence[Utterance], output: Path) -> float:
    processor = transformers.AutoProcessor.from_pretrained(DEFAULT_MODEL)
    # Dropping layers at random would be less work, and masks fail on short recordings.
    network = transformers.AutoModelForCTC.from_pretrained(
        DEFAULT_MODEL, layerdrop=0.0, apply_spec_augment=False, ctc_zero_infinity=True
    )
    network.freeze_feature_encoder()

    def collate(some: Sequence[int]) -> dict[str, torch.Tensor]:
        speech = [rows[each].waveform().resampled(16_000) for each in some]
        inputs = processor(speech, sampling_rate=16_000, padding=True, return_tensors="pt")
        texts = [(rows[each].text or "").upper() for each in some]
        tokens = processor.tokenizer(texts, padding=True, return_tensors="pt")
        return {**inputs, "labels": tokens.input_ids.masked_fill(tokens.attention_mask == 0, -100)}

    arguments = transformers.TrainingArguments(
        str(output / "peer"),
        per_device_train_batch_size=BATCH_SIZE,
        num_train_epochs=1,
        use_cpu=True,
        bf16=uses_bfloat16(torch.device("cpu")),
        save_strategy="no",
        remove_unused_columns=False,
    )
    trainer = transformers.Trainer(
        peft.get_peft_model(network, peft.LoraConfig(r=RANK, target_modules=PEER_LAYERS)),
        arguments,
        collate,
        list(range(len(rows))),
    )
    return trainer.train().metrics["train_runtime"]
