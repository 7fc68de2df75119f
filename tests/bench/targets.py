"""Holds the results against the project's targets."""

import math
from collections.abc import Iterator, Mapping
from statistics import geometric_mean

from results import (
    FLOAT_FORMATS,
    GENERATE,
    US,
    Group,
    Results,
    four_token_cost,
    is_codebook,
    memory_share,
    ratio,
    startup_median,
)

Row = list[str]
Figures = Mapping[str, float]


def verdict(work: str, target: str, measured: str, is_met: bool) -> Row:
    return [work, target, measured, "met" if is_met else "**missed**"]


def mean_target(work: str, figures: Figures, least: float) -> Row:
    target = f"geometric mean {least:g}×"
    if not figures:
        return [work, target, "", "not measured"]
    mean = geometric_mean(figures.values())
    return verdict(work, target, f"{mean:.2f}× over {len(figures)}", mean >= least)


def each_target(
    work: str, figures: Figures, least: float = 0, most: float = math.inf, unit: str = "×"
) -> Row:
    target = f"at least {least:g}{unit}" if least else f"at most {most:g}{unit}"
    if not figures:
        return [work, target, "", "not measured"]
    worst, figure = (min if least else max)(figures.items(), key=lambda item: item[1])
    misses = sum(not least <= each <= most for each in figures.values())
    measured = f"{figure:.{2 if unit == '×' else 0}f}{unit}"
    if len(figures) > 1:
        measured = f"worst {measured} ({worst}); {len(figures) - misses} of {len(figures)} meet it"
    return verdict(work, target, measured, not misses)


def ratios(groups: Mapping[str, Group], cell: str, engine: str = US) -> dict[str, float]:
    return {name: figure for name, group in groups.items() if (figure := ratio(group, cell, engine))}


def format_targets(groups: Mapping[str, Group]) -> Iterator[Row]:
    floats = {name: group for name, group in groups.items() if name in FLOAT_FORMATS}
    quantized = {name: group for name, group in groups.items() if name not in floats}
    codebooks = {name: group for name, group in groups.items() if is_codebook(name)}
    others = {name: group for name, group in groups.items() if name not in codebooks}
    for work, figures, mean, least in (
        ("Prompt of 512, quantized formats", ratios(quantized, "pp512"), 2, 1.5),
        ("Prompt of 16, quantized formats", ratios(quantized, "pp16"), 2.5, 1.5),
        ("Generation, IQ1 to IQ3", ratios(codebooks, GENERATE), 3, 2),
    ):
        yield mean_target(work, figures, mean)
        yield each_target(work, figures, least)
    yield each_target("Generation, other formats", ratios(others, GENERATE), 1)
    shares = {name: 100 * memory_share(each) for name, each in others.items() if each["file"]["bits"] >= 2.6}
    yield each_target("Their share of memory bandwidth, from 2.6 bits", shares, 90, unit="%")
    costs = {name: four_token_cost(each) for name, each in groups.items() if each["file"]["bits"] >= 4}
    yield each_target("Time of 4 tokens over 1, from 4 bits", costs, most=1.25)
    prompts = {f"{name} {cell}": x for cell in ("pp512", "pp16") for name, x in ratios(floats, cell).items()}
    yield each_target("Prompts, float formats", prompts, 1)


def avx2_targets(groups: Mapping[str, Group]) -> Iterator[Row]:
    cells = {
        (name, cell): figure
        for name, group in groups.items()
        for cell in group["ours"]["avx2"]
        if (figure := ratio(group, cell, "avx2"))
    }
    prompts = {" ".join(key): x for key, x in cells.items() if key[1] != GENERATE}
    codebooks = {name: x for (name, cell), x in cells.items() if cell == GENERATE and is_codebook(name)}
    yield mean_target("AVX2: prompts", prompts, 1.5)
    yield mean_target("AVX2: generation, IQ1 to IQ3", codebooks, 1.5)
    yield each_target("AVX2: every cell", {" ".join(key): x for key, x in cells.items()}, 1)


def startup_targets(groups: Mapping[str, Group]) -> Iterator[Row]:
    times, short, long = {}, {}, {}
    for name, group in groups.items():
        file = group["file"]
        times[name] = startup_median(group, US, "seconds") / startup_median(group, "llama.cpp", "seconds")
        short[name] = (startup_median(group, US, "peak_bytes") - file["bytes"]) / 1e6
        long[name] = (group["prompt_peak_bytes"] - file["bytes"] - 512 * file["kv_bytes_a_token"]) / 1e6
    yield each_target("Time to the first token, over llama.cpp's", times, most=0.2)
    yield each_target("Peak memory over the file, short prompt", short, most=64, unit=" MB")
    yield each_target("Peak memory over the file and KV, prompt of 512", long, most=64, unit=" MB")


def target_rows(results: Results) -> Iterator[Row]:
    yield from format_targets(results.get("formats", {}))
    for work, cell, least in (("prompt", "pp512", 2), ("generation", GENERATE, 1.25)):
        yield each_target(f"4,096 tokens cached: {work}", ratios(results.get("depth", {}), cell), least)
    yield from avx2_targets(results.get("avx2", {}))
    yield from startup_targets(results.get("startup", {}))
    divergences = {
        f"{name}, {way}": figures["ratio"]
        for name, group in results.get("accuracy", {}).items()
        for way, figures in group["ways"].items()
    }
    yield each_target("KL divergence, over llama.cpp's", divergences, most=1.1)
