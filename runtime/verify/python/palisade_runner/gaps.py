"""Tells a test that failed from one that needs something which is not here."""

import errno
import os
import sys

SYSTEM_MODULES = {"os", "posix", "signal", "_signal", "socket", "_socket", "select", "time"}
MESSAGES = (
    "can't start new thread",
    "does not support processes",
    "async def functions are not natively supported",
    "No time zone found",
    "unsupported locale setting",
)
SYSTEM_LIBRARIES = ("socket.py", "subprocess.py", "threading.py", "ssl.py", "multiprocessing/")


def explain(error: BaseException | None) -> str | None:
    """What the error, or one that led to it, shows to be missing."""
    for _ in range(20):
        if error is None:
            break
        if _is_gap(error):
            return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return None


def _is_gap(error: BaseException) -> bool:
    if isinstance(error, ImportError):
        top = (error.name or "").partition(".")[0]
        if top in SYSTEM_MODULES or type(error).__name__ == "PackageNotFoundError":
            return True
        return isinstance(error, ModuleNotFoundError) and not _is_the_projects(top)
    if isinstance(error, AttributeError):
        return any(f"module '{name}'" in str(error) for name in SYSTEM_MODULES)
    # Access is denied only to paths that the policy hides.
    if isinstance(error, OSError) and (
        error.errno in (errno.ENOTSUP, errno.ENOSYS, errno.EACCES)
        or _raised_in_system_library(error)
    ):
        return True
    if type(error).__name__ == "FixtureLookupError":
        return True
    return any(message in str(error) for message in MESSAGES)


def _is_the_projects(top: str) -> bool:
    roots = [path for path in sys.path if path.startswith("/work")]
    return any(os.path.exists(f"{root}/{top}{end}") for root in roots for end in ("", ".py"))


def _raised_in_system_library(error: BaseException) -> bool:
    frames = error.__traceback__
    while frames is not None and frames.tb_next is not None:
        frames = frames.tb_next
    file = frames.tb_frame.f_code.co_filename if frames else ""
    return not file.startswith("/work/") and any(f"/{name}" in file for name in SYSTEM_LIBRARIES)
