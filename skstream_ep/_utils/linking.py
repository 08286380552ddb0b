"""Compiling inner kernels only as far as their callers need.

numba optimises every function and builds its machine code, and then does both again in each caller,
at every level. An inner kernel never runs alone, so here only the outermost kernel is built.
"""

import gc
from typing import Any

import numba

from skstream_ep._utils.internals import Compiler, JITCodeLibrary

NEWEST_CHECKED = (0, 68)  # a later numba compiles in its own way, which is slower but sure to work

_results: dict[tuple[Any, ...], Any] = {}


class KernelCompiler(Compiler):
    """numba's pipeline, during which the garbage collector would spend a tenth of the time."""

    def compile_extra(self, function: Any) -> Any:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


class LinkOnlyLibrary(JITCodeLibrary):
    """Code that is linked into its callers as it is."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    """numba's pipeline, ending in a `LinkOnlyLibrary`."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        key = function, tuple(state.args), state.flags.get_mangle_string()
        if key not in _results:  # numba asks again for each kind of caller
            state.flags.no_compile = True
            state.library = LinkOnlyLibrary(state.targetctx.codegen(), function.__qualname__)
            name = object().__sizeof__  # never called: numba wants a built-in to know the code by
            result = _results[key] = super().compile_extra(function)._replace(entry_point=name)
            state.targetctx.insert_user_function(name, result.fndesc, [result.library])
        return _results[key]._replace(metadata={})


OUTER_OPTIONS: dict[str, Any] = {}
INNER_OPTIONS: dict[str, Any] = {}
if numba.version_info.short <= NEWEST_CHECKED:
    OUTER_OPTIONS = {"pipeline_class": KernelCompiler}
    INNER_OPTIONS = {"pipeline_class": LinkOnlyCompiler, "no_cfunc_wrapper": True}
