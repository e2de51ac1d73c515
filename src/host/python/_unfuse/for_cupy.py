"""CuPy, which compiles strings, without lines and under a new temporary name each time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from . import lasting
from .lines import is_same_code

KERNEL = re.compile(r"__global__\b[^;{]*?\bvoid\s+(?:__launch_bounds__\s*\(.*?\)\s*)?(\w+)", re.A)
# The string of an ElementwiseKernel, which follows a reference to each argument's element.
OPERATION = re.compile(
    r"(.*\n +_ind\.set\(i\);\n +(?:[^\n]* &\w+ = _raw_\w+\[_ind\.get\(\)\];\n)*)"
    r"(.*)(;\n +\}\n[^}]*\}\s*)",
    re.S,
)


def add_lines(compiler: Any) -> None:
    build, program = compiler._compile_with_cache_cuda, compiler._NVRTCProgram
    initialise = program.__init__
    nvrtc = _with_lines(compiler._compile_using_nvrtc_no_warning)
    nvcc = _with_lines(compiler.compile_using_nvcc)

    # The source is part of the key in its cache, so no plain run is given these builds.
    def build_located(source: str, *args: Any, **keywords: Any) -> Any:
        return build(_located(source), *args, **keywords)

    def without_folder(self: Any, source: Any, name: Any = "", *args: Any, **keywords: Any) -> None:
        initialise(self, source, os.path.basename(name), *args, **keywords)

    compiler._compile_with_cache_cuda, program.__init__ = build_located, without_folder
    compiler._compile_using_nvrtc_no_warning, compiler.compile_using_nvcc = nvrtc, nvcc


def _with_lines(build: Callable[..., Any]) -> Callable[..., Any]:
    """`build` gives the code, alone or first in a pair."""

    def checked(source: str, options: Sequence[str] = (), *args: Any, **keywords: Any) -> Any:
        plain = build(source, options, *args, **keywords)
        with contextlib.suppress(Exception):
            other = build(source, (*options, "-lineinfo"), *args, **keywords)
            if is_same_code(*(own[0] if isinstance(own, tuple) else own for own in (plain, other))):
                return other
        return plain

    return checked


def keep_cache(cache: Any) -> None:
    kind = cache.DiskKernelCacheBackend
    kind.__init__, kind.save = lasting(kind.__init__), lasting(kind.save)


def _located(source: str) -> str:
    """With directives that make its lines those of a file, named after its kernel."""
    kernel = KERNEL.search(source)
    name = kernel[1][:100] if kernel else "module"
    whole = _file(name, source)
    if parts := OPERATION.fullmatch(source):
        before, operation, after = parts.groups()
        resumed = (before + operation).count("\n") + 1
        source = f"{before}\n#line 1 {_file(name, operation)}\n{operation}\n"
        source += f"#line {resumed} {whole}\n{after}"
    return f"#line 1 {whole}\n{source}"


def _file(name: str, text: str) -> str:
    """Saves the text for reports to quote, where there is a cache. Gives the path as a C string."""
    data, folder = text.encode(), os.environ.get("UNFUSE_SOURCES", "")
    path = os.path.join(folder, f"{name}-{hashlib.sha256(data).hexdigest()[:8]}.cu")
    if folder:
        with contextlib.suppress(OSError):
            _save(path, data)
    return '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"'))


@lasting
def _save(path: str, data: bytes) -> None:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as known:
        if known.read() == data:
            return os.utime(path)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as file:
        file.write(data)
    os.replace(file.name, path)
