"""How a session ends when the gate gives no verdict."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from digline.errors import Refusal
from digline.host.user_code import UserCodeError
from digline.report.codes import NOT_A_VERDICT, refusal_text
from digline.text import visible


@contextmanager
def stopping_the_session() -> Iterator[None]:
    """A refusal in the block ends the session with 4, and any other failure with 3."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except SystemExit as error:
        raise _usage_error(UserCodeError("the session was stopped", error)) from error
    except (Refusal, OSError) as error:
        raise _usage_error(error) from error
    except BaseException:  # a panic in Rust is no Exception
        traceback.print_exc()
        print(f"digline: {NOT_A_VERDICT}", file=sys.stderr)
        pytest.exit(f"digline: {NOT_A_VERDICT}", pytest.ExitCode.INTERNAL_ERROR)


def _usage_error(error: Refusal | OSError) -> pytest.UsageError:
    return pytest.UsageError(visible(f"digline: {refusal_text(error)}"))
