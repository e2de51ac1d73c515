"""Triton and `torch.compile`, whose autotuners pick a kernel by the clock."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable
from typing import Any

from . import STAGE, lasting, note

# In a comparison, and in the emulator. `stage.rs` names these files.
IS_PINNED = os.path.exists(f"{STAGE}/journal") or not os.path.exists(f"{STAGE}/libunfuse-driver.so")


def keep_generated_files(cache: Any) -> None:
    """Reports quote their lines."""
    cache.write = lasting(cache.write)


def pin_generated_kernels(heuristics: Any) -> None:
    def take_first(self: Any, *_: Any, **__: Any) -> None:
        _tell()
        self.launchers = self.launchers[:1]

    if IS_PINNED:
        heuristics.CachingAutotuner.autotune_to_one_config = take_first


def keep_cache(cache: Any) -> None:
    kind = cache.FileCacheManager
    kind.__init__, kind.put = lasting(kind.__init__), lasting(kind.put)


def pin_autotuner(autotuner: Any) -> None:
    kind = autotuner.Autotuner
    prune, bench = kind.prune_configs, kind._bench

    def start_tuning(self: Any, *args: Any, **keywords: Any) -> Any:
        # These timings must not decide for later plain runs.
        self.cache_results = False
        if IS_PINNED:
            self.do_bench, self._has_one = _try_once, False
        return prune(self, *args, **keywords)

    def until_one_runs(self: Any, *args: Any, **keywords: Any) -> Any:
        if self._has_one:
            return [math.inf] * 3
        times = bench(self, *args, **keywords)
        self._has_one = times != [math.inf] * 3
        return times

    kind.prune_configs = start_tuning
    if IS_PINNED:
        kind._bench = until_one_runs


def _try_once(launch: Callable[[], None], **_: Any) -> list[float]:
    _tell()
    launch()
    return [1.0] * 3


@functools.cache
def _tell() -> None:
    note("Triton's autotuner takes the first configuration that runs, so that all runs are alike")
