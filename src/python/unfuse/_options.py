"""The keywords, and how they become the command's flags."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict

Names = str | Sequence[str]


class Threads(TypedDict, total=False):
    jobs: int | None


class Selection(Threads, total=False):
    ops: Names | None
    kernel: Names | None
    arch: Names | None
    line: Names | None
    site: Names | None
    keep: Names | None


class SplitOptions(Selection, total=False):
    verify: bool
    schedule: bool
    skip_unsupported: bool
    ptx: Literal["split", "drop", "keep"]


class CompareOptions(Selection, total=False):
    grid: int | Sequence[int]
    block: int | Sequence[int]
    shared: int
    seed: int
    launch: str | os.PathLike[str]
    max_ulp: int | None
    atol: float | None
    rtol: float | None
    device: Literal["auto", "cpu", "gpu"]
    timeout: float | None
    budget: int | None
    schedule: bool


class BisectOptions(CompareOptions, total=False):
    by: Literal["line", "site"]
    limit: int | None


def flags(options: Mapping[str, object], known: Iterable[str]) -> list[str]:
    words = []
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"unexpected keyword {name!r}; there are {', '.join(sorted(known))}")
        if value is not None:
            words += _flag(name.replace("_", "-"), value)
    return words


def _flag(name: str, value: object) -> list[str]:
    if name in ("verify", "schedule"):
        return [] if value else [f"--no-{name}"]
    if name == "skip-unsupported":
        return [f"--{name}"] if value else []
    if isinstance(value, os.PathLike):
        return [f"--{name}={os.fsdecode(value)}"]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [f"--{name}={value}"]
    items = [str(item) for item in value]
    if name in ("grid", "block"):
        return [f"--{name}={'x'.join(items)}"]
    if not items and name != "keep":
        # With no flag, all sites would be selected.
        raise ValueError(f"{name} is empty, which selects nothing; leave it out to select all")
    return [f"--{name}={item}" for item in items]
