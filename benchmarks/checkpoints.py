"""Untrained CTC checkpoints, which need no download. By default they have the real ones' sizes."""

import json
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import tokenizers
import torch
import transformers


def write_wav2vec2(folder: Path, **sizes: Any) -> Path:
    """In lower case, with the blank as its last token."""
    tokens = ["|", *ascii_lowercase, "'", "[UNK]", "[PAD]"]
    folder.mkdir(exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        str(folder / "vocab.json"), unk_token="[UNK]", pad_token="[PAD]"
    )
    config = transformers.Wav2Vec2Config(
        vocab_size=len(tokens), pad_token_id=len(tokens) - 1, **sizes
    )
    torch.manual_seed(0)
    network = transformers.Wav2Vec2ForCTC(config)
    return _saved(folder, tokenizer, transformers.Wav2Vec2FeatureExtractor(), network)


def write_parakeet(folder: Path, longer_pieces: Sequence[str], **sizes: Any) -> Path:
    pieces = ["<unk>", "▁", *longer_pieces, *ascii_lowercase, "<pad>"]
    cutter = tokenizers.Tokenizer(tokenizers.models.Unigram([(each, -1.0) for each in pieces], 0))
    cutter.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter, pad_token="<pad>")
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(pieces), pad_token_id=len(pieces) - 1, encoder_config=sizes
    )
    torch.manual_seed(0)
    network = transformers.ParakeetForCTC(config)
    return _saved(folder, tokenizer, transformers.ParakeetFeatureExtractor(), network)


def _saved(folder: Path, *parts: Any) -> Path:
    for part in parts:
        part.save_pretrained(folder)
    return folder
