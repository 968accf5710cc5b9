"""Writing a file so that it appears whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from coderung.errors import InputError

STANDARD = Path("-")
_SUFFIX = ".unfinished"


@contextmanager
def replacing(path: Path, inputs: Iterable[Path] = (), mode: int | None = None) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` if the block ends well.

    The draft is in a private folder, which may hold scratch files too. Without a `mode`, a file that is
    replaced keeps its permissions.
    """
    if any(_same(path, source) for source in inputs):
        raise InputError(f"{path} is an input of this command. Choose another name for the output.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Choose another name for the output.")
    target = destination(path)
    with tempfile.TemporaryDirectory(_SUFFIX, f".{target.name}.", target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        _sync(draft)
        if mode is not None:
            draft.chmod(mode)
        elif target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    _sync(target.parent)


def destination(path: Path) -> Path:
    """Where a write to `path` lands. A link stays a link."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: the folder {target.parent} cannot be written to.")
    return target


def remove_drafts(path: Path) -> None:
    """Delete what killed writers of `path` left behind. No other writer may be at work."""
    target = path.resolve()
    for folder in target.parent.glob(f".{glob.escape(target.name)}.{'[!.]' * 8}{_SUFFIX}"):
        shutil.rmtree(folder, ignore_errors=True)


def _same(path: Path, source: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if source == STANDARD else source.stat())
    except OSError:
        return False


def _sync(path: Path) -> None:
    if os.name != "posix":  # elsewhere a folder cannot be opened, nor a read-only handle flushed
        return
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
