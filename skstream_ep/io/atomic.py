"""Replacing a file whole or not at all."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

if sys.platform != "win32":
    import fcntl

NAME_CHARACTERS = 50  # of the target's name in a draft's, which must stay within 255 bytes
GRACE_SECONDS = 60  # a younger empty draft may belong to a writer that has yet to lock it


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft beside `path`, which takes its place if the block ends without an error.

    Readers see the old file or the new one, even after a crash or a power cut. A link keeps
    leading to the file, and the file keeps its permissions. A device or a pipe is written to
    directly.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            yield device
        return
    target = Path(path).resolve()
    prefix = f".{target.name[:NAME_CHARACTERS]}."
    _remove_abandoned_drafts(target.parent, prefix)
    draft = target.with_name(f"{prefix}{uuid4().hex}.draft")
    try:
        with open(draft, "xb") as file:
            if sys.platform != "win32":
                with suppress(OSError):  # where locks are not supported, no draft is ever removed
                    fcntl.flock(file, fcntl.LOCK_EX)
            _copy_permissions(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # elsewhere it stays open, and so locked, until renamed
                file.close()
            os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    _sync_folder(target.parent)


def _remove_abandoned_drafts(folder: Path, prefix: str) -> None:
    """Remove what killed writers left. A live writer's draft is locked, or on Windows open."""
    for draft in folder.glob(f"{escape(prefix)}{'[0-9a-f]' * 32}.draft"):
        with suppress(OSError):
            status = draft.stat()
            if status.st_size or status.st_mtime < time.time() - GRACE_SECONDS:
                if sys.platform != "win32":
                    with open(draft, "r+b") as file:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()


def _copy_permissions(target: Path, draft: Path) -> None:
    with suppress(OSError):  # there is no old file, or the file system keeps no permissions
        status = target.stat()
        shutil.copymode(target, draft)
        if sys.platform != "win32":
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)  # only root may


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
