"""Remakes tests/oracle/fixtures: tiny random models, and the logits that transformers gives for them and
for the real model. Needs torch, transformers and llama.cpp's convert_hf_to_gguf.py. The tests do not run it.
"""

import argparse
import importlib
import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import sentencepiece
import tokenizers
import torch
import transformers

FIXTURES = Path(__file__).resolve().parent / "fixtures"
PASSAGE = (FIXTURES / "passage.txt").read_text(encoding="utf-8")
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
POSITIONS = 200
KEPT = 32
VOCABULARY = 352


class Tiny(NamedTuple):
    family: str
    pre_tokenizer: str | None  # None for SentencePiece
    config: dict[str, Any]


COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": None,
}
# The original context is short, so that the passage runs well past it.
STRETCHED = {"rope_theta": 1e4, "factor": 8.0, "original_max_position_embeddings": 64}
LLAMA3_ROPE = STRETCHED | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = STRETCHED | {"rope_type": "yarn"}
MINISTRAL_ROPE = YARN | {
    "beta_fast": 32.0,
    "beta_slow": 1.0,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "llama_4_scaling_beta": 0.1,
}
WIDE_ROPE = {"rope_type": "default", "rope_theta": 1e6}
MODELS = {
    "llama2": Tiny("Llama", None, {"num_key_value_heads": 4}),
    "llama3": Tiny("Llama", "llama-bpe", {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}),
    "mistral": Tiny(
        "Mistral", None, {"rope_parameters": WIDE_ROPE, "num_key_value_heads": 1, "sliding_window": None}
    ),
    "mistral3": Tiny(
        "Ministral3", "tekken", {"rope_parameters": MINISTRAL_ROPE, "tie_word_embeddings": True}
    ),
    "qwen2": Tiny("Qwen2", "qwen2", {"rope_parameters": WIDE_ROPE, "rms_norm_eps": 1e-6}),
    "qwen2-yarn": Tiny("Qwen2", "qwen2", {"rope_parameters": YARN}),
    "qwen3": Tiny(
        "Qwen3", "qwen2", {"rope_parameters": WIDE_ROPE, "head_dim": 32, "tie_word_embeddings": True}
    ),
}


def train_sentencepiece(folder: Path) -> list[int]:
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PASSAGE.splitlines()),
        model_prefix=folder / "tokenizer",
        model_type="bpe",
        vocab_size=VOCABULARY,
        byte_fallback=True,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    return list(processor.encode(PASSAGE, add_bos=True))


def train_bpe(folder: Path) -> list[int]:
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer.train_from_iterator([PASSAGE], VOCABULARY, special_tokens=special, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": special[1],
        "eos_token": special[2],
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return list(tokenizer.encode(PASSAGE).ids)


def random_model(tiny: Tiny) -> Any:
    config = getattr(transformers, f"{tiny.family}Config")(**COMMON | tiny.config)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    for name, weights in model.named_parameters():
        noise = torch.randn_like(weights)
        if "norm" in name:
            values = 1 + 0.3 * noise
        elif "bias" in name:
            values = 0.5 * noise
        else:
            values = noise / weights.shape[1] ** 0.5
        # Sharp attention, so that a token's position matters.
        if any(part in name for part in ("q_proj", "q_norm")):
            values *= 2
        weights.copy_(values.half())  # so the F16 file holds exactly these weights
    return model.eval()


def save_logits(name: str, model: Any, tokens: list[int]) -> None:
    """Keeps, at each position, the likeliest logits, some others, and the log of the sum of all."""
    tokens = tokens[:POSITIONS]
    logits = model(torch.tensor([tokens])).logits[0]
    others = torch.randint(logits.shape[1], (POSITIONS, KEPT))
    ids = torch.cat([logits.topk(KEPT).indices, others], dim=1)
    np.savez_compressed(
        FIXTURES / f"{name}.npz",
        tokens=np.array(tokens, np.int32),
        ids=ids.numpy().astype(np.uint16),
        logits=logits.gather(1, ids).numpy(),
        log_sum=logits.logsumexp(1).numpy(),
    )


def convert(converter: Path, folder: Path, name: str, pre_tokenizer: str | None) -> None:
    output = FIXTURES / f"{name}.gguf"
    arguments = [converter, folder, "--outtype", "f16", "--model-name", name, "--outfile", output]
    # The converter knows a pre-tokenizer by a hash of its output, which a new vocabulary cannot match.
    text_model = importlib.import_module("conversion.base").TextModel
    with (
        mock.patch.object(text_model, "get_vocab_base_pre", return_value=pre_tokenizer),
        mock.patch.object(sys, "argv", list(map(str, arguments))),
    ):
        runpy.run_path(str(converter), run_name="__main__")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("converter", type=Path, help="the path of convert_hf_to_gguf.py")
    converter = parser.parse_args().converter.resolve()
    sys.path[:0] = [str(converter.parent), str(converter.parent / "gguf-py")]
    torch.set_grad_enabled(False)

    for seed, (name, tiny) in enumerate(MODELS.items()):
        torch.manual_seed(seed)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / name
            model = random_model(tiny)
            model.save_pretrained(folder)
            save_logits(name, model, train_bpe(folder) if tiny.pre_tokenizer else train_sentencepiece(folder))
            convert(converter, folder, name, tiny.pre_tokenizer)

    model = transformers.AutoModelForCausalLM.from_pretrained(REAL_MODEL, dtype=torch.float32)
    save_logits("smollm2", model, transformers.AutoTokenizer.from_pretrained(REAL_MODEL).encode(PASSAGE))


if __name__ == "__main__":
    main()
