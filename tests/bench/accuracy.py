"""Measures KL divergence from our float path, for llama.cpp and for us, on the same file and tokens."""

import argparse
import functools
import heapq
import inspect
import os
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import numpy.typing as npt
from libllama import Llama
from results import Group, store

sys.path.append(str(Path(__file__).parents[1] / "oracle"))
import abi

# Neighbouring positions are alike, so the standard error treats this many as one observation.
BLOCK_TOKENS = 32

Doubles = npt.NDArray[np.float64]


def texts() -> list[str]:
    """A story, a manual, an essay, a licence and two programs."""
    return [
        (abi.ROOT / "tests" / "oracle" / "fixtures" / "passage.txt").read_text(encoding="utf-8"),
        topics["objects"],
        heapq.__about__,
        Path("/usr/share/common-licenses/GPL-3").read_text(encoding="utf-8").partition("Preamble")[2],
        inspect.getsource(textwrap.TextWrapper._wrap_chunks),
        inspect.getsource(heapq.merge),
    ]


def read(model: abi.Model, threads: int, tokens: Sequence[int], step: int) -> abi.Floats:
    context = model.context(threads=threads)
    steps = (tokens[at : at + step] for at in range(0, len(tokens), step))
    return np.concatenate([context.eval(each, abi.C.EVAL_ALL_LOGITS) for each in steps])


def log_probabilities(logits: abi.Floats) -> Doubles:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def divergences(baseline: abi.Floats, logits: abi.Floats) -> Doubles:
    p, q = log_probabilities(baseline), log_probabilities(logits)
    return np.asarray((np.exp(p) * (p - q)).sum(axis=1))


def summary(ours: Doubles, theirs: Doubles) -> dict[str, float]:
    """The means, their ratio, and its standard error from paired blocks of positions."""
    ratio = ours.mean() / theirs.mean()
    residuals = np.add.reduceat(ours - ratio * theirs, range(0, len(ours), BLOCK_TOKENS))
    error = residuals.std(ddof=1) * len(residuals) ** 0.5 / theirs.sum()
    return {"ours": ours.mean(), "llama.cpp": theirs.mean(), "ratio": ratio, "error": error}


def measure(path: Path, options: argparse.Namespace) -> Group:
    length, threads = options.chunk_tokens, options.threads
    with abi.Model(path, weights="f32") as model:
        chunks = [model.tokenizer.tokenize(text, abi.C.TEXT_ADD_BOS)[:length] for text in texts()]
        baselines = [read(model, threads, chunk, length) for chunk in chunks]
    ways = {}
    with abi.Model(path, weights="packed") as model, Llama(options.libllama, path, threads) as llama:
        for way, step in (("as a prompt", length), ("token by token", 1)):
            ours, theirs = (
                np.concatenate(
                    [
                        divergences(base, reader(each, step))
                        for base, each in zip(baselines, chunks, strict=True)
                    ]
                )
                for reader in (functools.partial(read, model, threads), llama.read)
            )
            ways[way] = summary(ours, theirs)
    return {"tokens": sum(map(len, chunks)), "isa": abi.isa(), "ways": ways}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--results", type=Path, required=True, help="the JSON file to update")
    parser.add_argument("--build", type=Path, required=True, help="our build folder")
    parser.add_argument("--libllama", type=Path, required=True, help="llama.cpp's shared library")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--chunk-tokens", type=int, default=256, help="the most from each text, up to 512")
    options = parser.parse_args()
    abi.LIBRARY = options.build.resolve() / "lib" / abi.LIBRARY.name
    for path in options.models:
        group = measure(path, options)
        store(options.results, "accuracy", f"{path.stem}, {group['isa']}", group)
        for way, figures in group["ways"].items():
            print(path.stem, way, *(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
