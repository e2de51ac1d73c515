"""Adjusts a framework as it is imported, so that its kernels have lines and are alike in each run.

Nothing here splits code. That happens as the driver is given it, after any cache of the framework.
"""

from __future__ import annotations

import os
import sys

# Every Python that the program starts loads this, so it imports little.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

STAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))

# By a framework's module, the module here and its function that adjusts it.
HOOKS = {
    "cupy.cuda.compiler": ("for_cupy", "add_lines"),
    "cupy.cuda._compiler_cache": ("for_cupy", "keep_cache"),
    "numba.cuda.dispatcher": ("for_numba", "add_lines"),
    "torch._inductor.codecache": ("for_triton", "keep_generated_files"),
    "torch._inductor.runtime.triton_heuristics": ("for_triton", "pin_generated_kernels"),
    "triton.runtime.autotuner": ("for_triton", "pin_autotuner"),
    "triton.runtime.cache": ("for_triton", "keep_cache"),
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def note(sentence: str) -> None:
    print(f"note: {sentence}", file=sys.stderr)


def lasting(write: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, but the files that it changes are not put back after the run."""
    import ctypes
    import functools

    pause = ctypes.CDLL(None).unfuse_pause_journal

    @functools.wraps(write)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        pause(1)
        try:
            return write(*args, **keywords)
        finally:
            pause(-1)

    return wrapper


class _Finder:
    """Leaves the finding to the others, and runs the hook once the module has run."""

    def find_spec(self, name: str, *where: Any, **keywords: Any) -> ModuleSpec | None:
        if name not in HOOKS:
            return None
        others = (own for own in sys.meta_path if own is not self and hasattr(own, "find_spec"))
        spec = next(filter(None, (own.find_spec(name, *where, **keywords) for own in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _adjust(module)

            spec.loader.exec_module = execute_and_adjust  # type: ignore[method-assign]
        return spec


def _adjust(module: ModuleType) -> None:
    from importlib import import_module

    file, function = HOOKS[module.__name__]
    try:
        getattr(import_module(f"{__name__}.{file}"), function)(module)
    except (AttributeError, ImportError) as error:
        note(f"unfuse cannot {function.replace('_', ' ')} in this {module.__name__}: {error}")
