"""Running `rnnwa`: errors and warnings become messages and exit statuses.

Typer and NumPy are loaded only once `main` has begun, so that a Ctrl-C while they load is quiet too.
"""

import errno
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress

from rnnwa.errors import InputError, InputWarning, keeping_flags
from rnnwa.files import forget_inputs
from rnnwa.signals import on_stop_signals


def _print_note(note: str, style: str) -> None:
    from rnnwa.cli.output import print_note

    print_note(note, style)


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    _print_note(f"note: {message}", "yellow")


def run(arguments: list[str]) -> int:
    """Run one command line, and give its exit status."""
    from rnnwa.cli.program import build_app

    forget_inputs()
    try:
        with keeping_flags(), warnings.catch_warnings(action="default", category=InputWarning):
            warnings.showwarning = _print_warning
            try:
                build_app(arguments[0] if arguments else None)(arguments, prog_name="rnnwa")
            finally:
                sys.stdout.flush()
    except SystemExit as ending:
        return int(ending.code or 0)
    except InputError as error:
        return _fail(str(error) if error.location else f"rnnwa: {error}")
    except MemoryError:
        return _fail("rnnwa: out of memory; this job needs a smaller input or a larger machine")
    except OSError as error:
        if error.errno == errno.EBADF:
            return _fail("rnnwa: standard output is closed")
        return _fail(f"{error.filename or 'rnnwa'}: {error.strerror or error}")
    return 0


def _fail(message: str) -> int:
    _print_note(message, "red")
    return 2


def _fill_closed_streams() -> None:
    """Open each closed standard stream on the null device, so that no file takes its descriptor.

    Input and output are opened the wrong way round, so that using them is an error. Messages are dropped.
    """
    streams = [("stdin", os.O_WRONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")]
    for name, flags, mode in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode, encoding="utf-8"))


def _drop_unwritable_output() -> None:
    """Python would otherwise try to write it once more as it exits, and print a traceback."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()


def _shorten_blas_spinning() -> None:
    """Let OpenBLAS's idle threads sleep after 2^18 cycles, unless the user has chosen otherwise.

    By default they spin for 2^28 cycles when NumPy loads and after every product, on cores that other
    programs could use. OpenBLAS reads the variable as it loads.
    """
    if "GOTO_THREAD_TIMEOUT" not in os.environ:  # the older name of the same setting
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def main() -> None:
    _shorten_blas_spinning()
    _fill_closed_streams()
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a closed pipe ends the command quietly
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # those of libraries are for programmers, who have PYTHONWARNINGS
    # Loading makes many objects and no garbage; the collector's usual pace would double its time.
    gc.set_threshold(1_000_000, 10, 10)
    sys.set_int_max_str_digits(0)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        with on_stop_signals(signal.default_int_handler):
            sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        _drop_unwritable_output()
        gc.freeze()  # Python would otherwise search every loaded module for garbage as it exits
