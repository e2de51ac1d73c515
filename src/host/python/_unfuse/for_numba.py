"""numba-cuda, which has no setting for lines but an argument of each kernel."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from . import note
from .lines import is_same_code

# In place of True, which the user would have given.
IMPOSED = "imposed"
DEBUG_DATA = re.compile(r",? !dbg !\d+|^!llvm\.(dbg\.cu|module\.flags) = .*", re.M)
# NVRTC gives the flag this behaviour, and what is linked with its code, as for float16, must agree.
VERSION_FLAG = ('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"')


def add_lines(dispatcher: Any) -> None:
    kind, kernel = dispatcher.CUDADispatcher, dispatcher._Kernel
    initialise, bind = kind.__init__, kernel.bind

    def with_lines(self: Any, *args: Any, **keywords: Any) -> None:
        initialise(self, *args, **keywords)
        if not self.targetoptions.get("debug") and not self.targetoptions.get("lineinfo"):
            self.targetoptions["lineinfo"] = IMPOSED

    def bind_same_code(self: Any) -> None:
        if self.lineinfo is IMPOSED:
            _build(self._codelibrary, self.py_func.__name__)
        bind(self)

    kind.__init__, kernel.bind = with_lines, bind_same_code
    # Its cache does not tell a build with lines from one without, and shifts the numbers in names.
    kind.enable_caching = lambda self: None


def _build(library: Any, name: str) -> None:
    """Leaves it with the modules that have lines if those give the same code, or else without."""

    def use(modules: list[str]) -> bytes:
        library._llvm_strs = modules
        library._ptx_cache, library._ltoir_cache, library._cubin_cache = {}, {}, {}
        return bytes(library.get_cubin().code)

    with_lines = [module.replace(*VERSION_FLAG) for module in library.llvm_strs]
    without = [DEBUG_DATA.sub("", module) for module in with_lines]
    plain = use(without)
    with contextlib.suppress(Exception):
        if is_same_code(plain, use(with_lines)):
            return
    note(f"{name} has no source lines, since Numba would compile it to other code with them")
    use(without)
