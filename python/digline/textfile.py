"""Reading the text files that people write: suites and their cases."""

from pathlib import Path

from digline.errors import Refusal


def read_text(path: Path, refusal: type[Refusal]) -> str:
    """The UTF-8 text at `path`, less any byte order mark, with its line endings as they are.

    A file that cannot be read or decoded raises `refusal`.
    """
    try:
        data = path.read_bytes()
        return data.decode("utf-8-sig")
    except OSError as error:
        raise refusal(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        offset = error.start + len(data) - len(error.object)  # The decoder skips the mark.
        line = len(data[: offset + 1].splitlines())
        raise refusal(
            f"{path}, line {line}: byte 0x{data[offset]:02x} at offset {offset} "
            "is not UTF-8. Save the file as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
        ) from error
