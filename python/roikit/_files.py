"""Writes a command's files as `cp` would, but only once all of them are whole."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

_PERMISSIONS = stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else _real(a) == _real(b)


def _check(targets: Sequence[Path], sources: Sequence[Path]) -> None:
    for i, target in enumerate(targets):
        for source in sources:
            if source.exists() and _same(target, source):
                raise ValueError(f"writing {target} would replace {source}, which is an input")
        for other in targets[:i]:
            if _same(target, other):
                raise ValueError(f"{other} and {target} are one file; must be two")
        if target.is_dir():
            raise ValueError(f"{target} is a folder; must be a file")
        if not target.exists() and (target.is_symlink() and _real(target).is_symlink()):
            raise ValueError(f"{target} is a link that leads round in a circle")
        if not target.exists() and not _real(target).parent.is_dir():
            raise ValueError(f"{target} cannot be written: {_real(target).parent} is not a folder")
        if not os.access(target if target.exists() else _real(target).parent, os.W_OK):
            raise ValueError(f"{target} cannot be written: permission is denied")


def _can_be_renamed_to(target: Path) -> bool:
    """Not if that would lose what `cp` keeps: a pipe or device, other names, or an owner."""
    if not target.exists():
        return True
    status = target.stat()
    return (
        stat.S_ISREG(status.st_mode)
        and status.st_nlink == 1
        and (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
        and os.access(_real(target).parent, os.W_OK)
    )


def _new_mode(targets: Sequence[Path], sources: Sequence[Path]) -> int:
    """That of a file of the set that is there already, or else what all the sources allow."""
    for target in targets:
        if target.is_file():
            return target.stat().st_mode & _PERMISSIONS
    umask = os.umask(_PERMISSIONS)  # It can be read only by setting it.
    os.umask(umask)
    mode = _PERMISSIONS
    for source in filter(Path.exists, sources):
        mode &= source.stat().st_mode
    return (mode | stat.S_IWUSR) & ~umask


def _folder_for(target: Path, stack: contextlib.ExitStack) -> Path:
    """A private one, from which a rename reaches the target if that is how it is written."""
    parent = _real(target).parent
    beside = _can_be_renamed_to(target) or (target.is_file() and os.access(parent, os.W_OK))
    folder = tempfile.TemporaryDirectory(prefix=".roikit-", dir=parent if beside else None)
    return Path(stack.enter_context(folder))


@contextlib.contextmanager
def staged(targets: Sequence[Path], sources: Sequence[Path]) -> Iterator[Path]:
    """Gives a folder in which to write a file with each target's name, and then delivers them.

    `sources` are the files that were read, none of which may be a target. The first target is the
    one that refers to the others, so it is renamed last.
    """
    _check(targets, sources)
    new_mode = _new_mode(targets, sources)
    with contextlib.ExitStack() as stack:
        folder = _folder_for(targets[0], stack)
        yield folder
        renamed = {t: _folder_for(t, stack) / t.name for t in targets if _can_be_renamed_to(t)}
        for target, ready in renamed.items():
            shutil.move(folder / target.name, ready)
            with ready.open("rb") as stream:
                os.fsync(stream.fileno())
            ready.chmod(stat.S_IMODE(target.stat().st_mode) if target.exists() else new_mode)
        # These can still fail, so they come before any rename.
        for target in (target for target in targets if target not in renamed):
            with (folder / target.name).open("rb") as whole, target.open("wb") as stream:
                shutil.copyfileobj(whole, stream)
        for target, ready in reversed(renamed.items()):
            ready.replace(_real(target))
