"""Runs one engine's benchmark once. A cell is named as in llama-bench: pp512 or tg16."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from results import Samples


class Failure(Exception):
    """A program that failed, with the last thing it said."""


def execute(*command: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        list(map(str, command)), capture_output=True, check=False, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise Failure(f"{Path(done.args[0]).name} ended with status {done.returncode}: {last_line}")
    return done


def output_json(*command: object) -> Any:
    return json.loads(execute(*command).stdout)


def counts(cells: Sequence[str], kind: str) -> str:
    return ",".join(cell.removeprefix(kind) for cell in cells if cell.startswith(kind)) or "0"


@dataclass(frozen=True)
class Engine:
    """A program with the options and the JSON of llama-bench."""

    name: str
    command: Sequence[object]
    only: str = ""  # the one kind of cell that these flags suit

    def run(self, model: Path, threads: int, cells: Sequence[str], depth: int) -> Samples:
        """Returns tokens a second: a sample for each time that a cell is listed."""
        rows = output_json(
            *(*self.command, "-m", model, "-t", threads, "-r", 1, "-o", "json"),
            *("-p", counts(cells, "pp"), "-n", counts(cells, "tg"), *(("-d", depth) if depth else ())),
        )
        samples: Samples = {}
        for row in rows:
            cell = f"pp{row['n_prompt']}" if row["n_prompt"] else f"tg{row['n_gen']}"
            samples.setdefault(cell, []).extend(row["samples_ts"])
        return samples


class Sweep(Engine):
    """ik_llama.cpp's llama-sweep-bench, since its llama-bench cannot time a prompt at a depth."""

    def run(self, model: Path, threads: int, cells: Sequence[str], depth: int) -> Samples:
        text = execute(
            *(*self.command, "-m", model, "-t", threads, "-c", depth + 512, "-ub", 512, "-n", 16),
            *(
                "--sweep-stride",
                depth // 512,
                "--output-format",
                "jsonl",
                "--log-file",
                model.parent / "sweep",
            ),
        ).stderr
        row = json.loads([line for line in text.splitlines() if line.startswith("{")][-1])
        return {f"{kind}{row[kind]}": [row[f"speed_{kind}"]] for kind in ("pp", "tg")}
