"""Reading the text files that people write: suites, cases and prompts."""

import os
import stat
import sys
from pathlib import Path

from digline.errors import Refusal

BYTE_ORDER_MARK = "\ufeff"


def read_text(path: Path, refusal: type[Refusal]) -> str:
    """As `read_exactly`, less any byte order mark."""
    return read_exactly(path, refusal).removeprefix(BYTE_ORDER_MARK)


def read_exactly(path: Path, refusal: type[Refusal], *, limit_mib: int = 1024) -> str:
    """The UTF-8 text at `path`. A file that cannot be read or decoded raises `refusal`."""
    try:
        return read_bytes(path, refusal, limit_mib=limit_mib).decode()
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        kind = '"CSV UTF-8"' if path.suffix.lower() == ".csv" else "UTF-8"
        raise refusal(
            f"{path} is not UTF-8 (byte {error.start}), on line {line}: save it as {kind}"
        ) from error


def read_bytes(path: Path, refusal: type[Refusal], *, limit_mib: int = 1024) -> bytes:
    """The content of the file at `path`. One that cannot be read raises `refusal`."""
    file = on_disk(path)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
            raise refusal(f"cannot read {path}: it is not a regular file. Name one that is")
        if status.st_size > limit_mib << 20:
            raise refusal(f"{path} is over the limit of {limit_mib:,} MiB: split it")
        return file.read_bytes()
    except OSError as error:
        raise refusal(f"cannot read {path}: {error.strerror}{lookalike_hint(path)}") from error


def on_disk(path: Path) -> Path:
    """`path` as Python can open it. In the C locale it cannot spell an accent by itself."""
    if sys.getfilesystemencoding() != "ascii":
        return path
    return Path(os.fsdecode(str(path).encode("utf-8", "surrogateescape")))


def lookalike_hint(missing: Path) -> str:
    """A sentence to add, if a name that looks the same on screen is on disk."""
    from unicodedata import normalize

    for part in (missing, *missing.parents):
        for form in ("NFC", "NFD"):
            other = part.parent / normalize(form, part.name)
            if os.path.exists(on_disk(other)) and not os.path.exists(on_disk(part)):
                return f". On disk, the accents of {part.name} are in Unicode {form}: rename it"
    return ""
