"""GitHub's comment API for one pull request, as the answers of a loopback server."""

from urllib.parse import parse_qsl, urlsplit

from targets.mock_apis import Answer

TOKEN = "dummy-token-0123456789"
REPOSITORY, PULL_REQUEST = "OWNER/REPO", 7
BOT = "github-actions[bot]"

ISSUES = f"/repos/{REPOSITORY}/issues"
THREAD = f"{ISSUES}/{PULL_REQUEST}/comments"


class GitHub:
    def __init__(self, server):
        self.url, self.requests = server.url, server.posts
        self.login, self.comments = BOT, []
        self.to_writes = None  # an `Answer` in place of the usual one
        server.answers(self.answer)

    def add(self, login, body):
        comment = {"id": len(self.comments), "user": login and {"login": login}, "body": body}
        self.comments.append(comment)
        return comment

    @property
    def titles(self):
        """The line after the marker, of each comment."""
        return [comment["body"].splitlines()[1] for comment in self.comments]

    def answer(self, request):
        url = urlsplit(request.path)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Answer({"message": "Bad credentials"}, 401)
        if (request.method, url.path) == ("POST", "/graphql"):
            return {"data": {"viewer": {"login": self.login}}}
        if (request.method, url.path) == ("GET", THREAD):
            return self.page(dict(parse_qsl(url.query)))
        return self.to_writes or self.write(request.method, url.path, request.json["body"])

    def page(self, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = f'<{self.url}{THREAD}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"Link": link} if page * size < len(self.comments) else {}
        return Answer(self.comments[(page - 1) * size : page * size], headers=headers)

    def write(self, method, path, body):
        if len(body) > 65_536:
            return Answer({"message": "Validation Failed"}, 422)
        if (method, path) == ("POST", THREAD):
            return Answer(self.add(self.login, body), 201)
        for comment in self.comments:
            # A token that may write can edit anyone's comment.
            if (method, path) == ("PATCH", f"{ISSUES}/comments/{comment['id']}"):
                comment["body"] = body
                return comment
        return Answer({"message": "Not Found"}, 404)
