"""The one decorator for compiled kernels, and the cache that compiles each once a machine.

Numba's own cache is tied to a file's path, misses changes to callees in other files, and falls
back on the home folder. A copy that Ray ships with a job would compile for 27 s each time, against
3.6 s with this one, which names machine code after everything that went into it.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import inspect
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from raysl.jit import aligned

F = TypeVar("F", bound=Callable[..., Any])
LOCK_SECONDS = 5  # then a process compiles for itself, since the holder may be a suspended run


def kernel(inner: bool = False, unroll: bool = False, **options: Any) -> Callable[[F], F]:
    """Compile on first use, with one thread, and keep the machine code on disk.

    An ``inner`` kernel is called only by others, which saves compiling an entry from Python.
    ``unroll`` lets the compiler turn plain loops into vector instructions.
    """
    options |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": inner}

    def compile_lazily(function: F) -> F:
        pipeline = aligned.Compiler if unroll else aligned.AsWrittenCompiler
        dispatcher: Any = numba.njit(
            nogil=True, error_model="numpy", pipeline_class=pipeline, **options
        )(function)
        if not numba.config.DISABLE_JIT:
            cache = dispatcher._cache = _Cache(function, options)
            dispatcher.compile = functools.partial(cache.compile_alone, dispatcher.compile)
        return cast(F, dispatcher)

    return compile_lazily


def frozen(array: Any, dtype: Any = None) -> NDArray[Any]:
    """A read-only, C-ordered view to pass to a kernel.

    Numba compiles anew for every mix of writable and read-only arguments, and on Ray any array
    may arrive read-only.
    """
    view = np.asarray(array, dtype, order="C")
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


@functools.cache
def _folders() -> tuple[Path, ...]:
    """Where machine code is kept: the folder beside the package outlives a reboot, and the
    temporary one serves read-only installs and the copies that Ray ships with each job."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return (Path(chosen, "raysl"),)
    folders = [Path(__file__).parent / "__pycache__" / "kernels"]
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            shared = Path(tempfile.gettempdir(), f"raysl-kernels-{os.getuid()}")
            shared.mkdir(mode=0o700, exist_ok=True)
            found = shared.lstat()
            # What is found there gets executed, so nobody else may be able to put it there.
            private = found.st_uid == os.getuid() and not found.st_mode & 0o022
            if private and stat.S_ISDIR(found.st_mode):
                folders.append(shared)
    return tuple(folders)


@functools.cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[str]:
    """The source of ``function`` and of all that it calls, and the constants that they read."""
    if function in seen:
        return
    seen.add(function)
    yield _file_digest(function.__code__.co_filename)
    names = sorted(set(_names(function.__code__)))
    values = [function.__globals__.get(name) for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    for module in [value for value in values if isinstance(value, ModuleType)]:
        if module.__name__.partition(".")[0] == function.__module__.partition(".")[0]:
            values += [getattr(module, name, None) for name in names]
    for value in values:
        inner = getattr(value, "py_func", None) or getattr(value, "_defn", None)
        if isinstance(inner, FunctionType):  # another kernel, or an intrinsic
            yield from _ingredients(inner, seen)
        elif isinstance(value, np.ndarray):
            yield value.tobytes().hex()
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield repr(value)


class _Cache(caching.NullCache):
    """One file for each kernel, signature and processor, so writers never share an index."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.function = function
        self.options = {k: sorted(v) if isinstance(v, set) else v for k, v in options.items()}
        self.label = f"{function.__module__}.{function.__name__}"
        with contextlib.suppress(OSError):  # now, in case the file is replaced while we run
            _file_digest(inspect.getfile(function))

    def _name(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, np.__version__, codegen.magic_tuple()
        checked = os.environ.get("NUMBA_BOUNDSCHECK")
        sources = [_file_digest(aligned.__file__), *_ingredients(self.function, set())]
        arguments = sigutils.normalize_signature(signature)[0]
        text = repr((self.function.__qualname__, arguments, self.options, checked, versions))
        return f"{self.label}-{hashlib.sha256(repr((text, sources)).encode()).hexdigest()[:32]}"

    def compile_alone(self, compile_: Callable[[Any], Any], signature: Any) -> Any:
        """Workers that start together wait for the first one's result."""
        from filelock import FileLock

        with global_compiler_lock, contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, NotImplementedError):  # a time-out among them
                folder = _folders()[-1]
                folder.mkdir(parents=True, exist_ok=True)
                tag = hashlib.sha256(repr(signature).encode()).hexdigest()[:8]
                stack.enter_context(FileLock(folder / f"{self.label}-{tag}.lock", LOCK_SECONDS))
            if gc.isenabled():  # the compiler makes millions of objects, and frees few
                gc.disable()
                stack.callback(gc.enable)
            return compile_(signature)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own cache loads the whole compiler here, which takes half a second. Machine
        # code needs only the runtime, unless it hashes, as a kernel with a dict or set would.
        rtsys.initialize(target_context)
        for folder in _folders():
            try:
                name = self._name(sig, target_context.codegen())
                content = (folder / name).read_bytes()
            except OSError:
                continue
            if hashlib.sha256(content[32:]).digest() == content[:32]:  # else torn by a crash
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        payload = serialize.dumps(cres._reduce())
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / self._name(sig, cres.codegen)
                partial = folder / f"{path.name}.{os.getpid()}"
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(path)
