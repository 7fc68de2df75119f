"""The results file, and the figures that follow from its samples.

The file maps a suite's name to its groups. A speed group is one model file's turns: its `file` facts, and
samples by engine and cell in `ours` and `peers`, and by instruction set in `limits`.
"""

import json
import re
from pathlib import Path
from statistics import median
from typing import Any

Group = dict[str, Any]
Results = dict[str, dict[str, Group]]
Samples = dict[str, list[float]]

US = "matricxon"
GENERATE = "tg16"
FLOAT_FORMATS = ("BF16", "F16")


def load(path: Path) -> Results:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def store(path: Path, suite: str, name: str, group: Group) -> None:
    results = load(path)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    results.setdefault(suite, {})[name] = group | {"cpu": cpu[1] if cpu else "an unnamed CPU"}
    path.write_text(json.dumps(results, indent=1) + "\n")


def is_codebook(name: str) -> bool:
    return name.startswith(("IQ1", "IQ2", "IQ3"))


def speed(group: Group, cell: str, engine: str = US) -> float:
    return float(median(group["ours"][engine][cell]))


def peer_speeds(group: Group, cell: str) -> dict[str, float]:
    return {name: median(cells[cell]) for name, cells in group["peers"].items() if cell in cells}


def ratio(group: Group, cell: str, engine: str = US) -> float | None:
    """Our speed over the fastest peer's, if any peer ran."""
    peers = peer_speeds(group, cell)
    return speed(group, cell, engine) / max(peers.values()) if peers else None


def limit(group: Group, name: str) -> float:
    """Bytes or multiply-adds a second, on the instruction set of the group's first engine."""
    return 1e9 * float(median(next(iter(group["limits"].values()))[name]))


def memory_share(group: Group) -> float:
    return float(speed(group, GENERATE) * group["file"]["bytes_a_token"] / limit(group, "memory"))


def arithmetic_share(group: Group, is_float: bool) -> float:
    """Counts only what a prompt of 512 needs: most of the last layer, and the output, see one token."""
    weights = group["file"]["weights_for_all"] + group["file"]["weights_for_last"] / 512
    return float(speed(group, "pp512") * weights / limit(group, "float" if is_float else "int8"))


def four_token_cost(group: Group) -> float:
    return 4 * speed(group, "pp1") / speed(group, "pp4")


def startup_median(group: Group, engine: str, figure: str) -> float:
    return float(median(group["engines"][engine][figure]))
