"""Keep the pull request's comment on a suite up to date. A failure only warns.

Without a verdict it says so and links to the log, and it never holds stderr. A suite that does not
load starts no comment, but rewrites the one that the same inputs made.
"""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import msgspec

import runner

_MARKER = re.compile(r"<!-- digline-rs suite=(?P<subject>\S+) source=(?P<source>\w+) -->")


class Comment(NamedTuple):
    """What to say of `subject`, which is `tenant/suite`, or empty if the suite did not load.

    `source` is a digest of the inputs that named the suite. Without `start`, only a comment that
    is there already is written to.
    """

    subject: str
    source: str
    markdown: str
    start: bool


class Posted(NamedTuple):
    id: int
    subject: str
    source: str


def keep(api: httpx2.Client, pull_request: str, comment: Comment) -> None:
    thread = f"issues/{pull_request}/comments"
    posted = _earlier(list(_own_comments(api, thread)), comment)
    subject = posted.subject if posted else comment.subject
    body = f"<!-- digline-rs suite={subject} source={comment.source} -->\n{comment.markdown}"
    if posted:
        api.patch(f"issues/comments/{posted.id}", json={"body": body}).raise_for_status()
    elif comment.start:
        api.post(thread, json={"body": body}).raise_for_status()


def _earlier(own: list[Posted], comment: Comment) -> Posted | None:
    """A suite that no longer loads is known by its source, unless several tenants share that."""
    if comment.subject:
        return next((posted for posted in own if posted.subject == comment.subject), None)
    alike = [posted for posted in own if posted.source == comment.source]
    return alike[0] if len(alike) == 1 else None


def _own_comments(api: httpx2.Client, thread: str) -> Iterator[Posted]:
    """Anyone can quote a marker, so it must open a comment that the token's account wrote."""
    login = _login(api)
    for comment in _all_pages(api, thread):
        marker = _MARKER.match(comment["body"])
        # A deleted account's comments have no user.
        if marker and comment["user"] and comment["user"]["login"] == login:
            yield Posted(comment["id"], marker["subject"], marker["source"])


def _login(api: httpx2.Client) -> str:
    """REST's `/user` refuses the workflow's token and an app's. GraphQL answers them all."""
    answer = api.post(os.environ["GITHUB_GRAPHQL_URL"], json={"query": "{ viewer { login } }"})
    login: str = answer.raise_for_status().json()["data"]["viewer"]["login"]
    return login


def _all_pages(api: httpx2.Client, path: str) -> Iterator[dict[str, Any]]:
    for page in count(1):
        answer = api.get(path, params={"per_page": 100, "page": page}).raise_for_status()
        yield from answer.json()
        if "next" not in answer.links:
            return


def _reason(error: Exception) -> str:
    if not isinstance(error, httpx2.HTTPStatusError):
        # Not its message, which may quote a header.
        return f"the exchange with GitHub ended in {type(error).__name__}."
    reason = f"GitHub answered {error.response.status_code} to {error.request.url.path}."
    if error.response.status_code in (403, 404):
        reason += " The token needs `pull-requests: write`, which a fork's pull request lacks."
    return reason


def main() -> None:
    comment = msgspec.json.decode(Path(os.environ["COMMENT_FILE"]).read_bytes(), type=Comment)
    repository = "{GITHUB_API_URL}/repos/{GITHUB_REPOSITORY}/".format(**os.environ)
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {os.environ['INPUT_GITHUB_TOKEN']}",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    try:
        with httpx2.Client(base_url=repository, headers=headers, timeout=30) as api:
            keep(api, os.environ["PULL_REQUEST"], comment)
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        runner.annotate("warning", f"The comment was not written: {_reason(error)}")


if __name__ == "__main__":
    main()
