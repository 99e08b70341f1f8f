"""The viewer's routes and its server. Each request reads the store anew, in a worker thread."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from digline.core.exit_codes import refusal_text
from digline.errors import Refusal, UsageError
from digline.host.commands.promote import PromoteOptions, promote_run
from digline.host.loader.python import price_for
from digline.host.project import Project, completing_commands, open_project, utc_now_iso
from digline.store.errors import RunNotFoundError
from digline.viewer import pages, runs
from digline.viewer.guards import Address, Session, check_request, read_form
from digline.viewer.request import PageRequest, compile_templates


class Viewer:
    """Unless its `session` may promote, it writes nothing, and has no route that could."""

    def __init__(self, project: Project, target: str | None, session: Session) -> None:
        self._loaded, self._target, self._session = project, target, session
        self._config_hash = self._hash_of(project)
        self._loading = threading.Lock()

    def _hash_of(self, project: Project) -> str:
        return project.suite.config_hash(pricing=price_for(project.loaded, self._target))

    def _project(self) -> Project:
        """The project as a command would load it now, or staleness would go by an old suite."""
        with self._loading:
            if _was_edited(old := self._loaded):
                new = open_project(old.loaded.spec, old.store.project_root, tenant=old.suite.tenant)
                self._loaded, self._config_hash = new, self._hash_of(new)
            return self._loaded

    def app(self, address: Address) -> Starlette:
        async def guarded(request: Request, proceed: RequestResponseEndpoint) -> Response:
            try:
                check_request(request, address)
                return await self._session.admit(request, proceed)
            except HTTPException as error:
                return _refused(request, error)

        routes = [
            Route("/", self._home),
            Route("/compare", self._compare),
            Route("/case/{id:path}", self._case),
            Route("/suspend/{id:path}", self._suspend),
        ]
        if self._session.may_promote:
            routes.append(Route("/promote", self._promote, methods=["POST"]))
        app = Starlette(
            routes=routes,
            middleware=[Middleware(BaseHTTPMiddleware, guarded)],
            exception_handlers=dict.fromkeys((HTTPException, Refusal, OSError), _refused),
        )
        app.router.redirect_slashes = False
        return app

    def _home(self, request: Request) -> Response:
        return self._runs_page(_page_request(request))

    def _runs_page(
        self, page_request: PageRequest, status: int = 200, **outcome: object
    ) -> Response:
        values = runs.context(self._project(), self._config_hash, page_request)
        return page_request.page(
            "runs.html", status, **values, **outcome, may_promote=self._session.may_promote
        )

    def _compare(self, request: Request) -> Response:
        return pages.comparison_page(
            self._project(), _page_request(request), may_promote=self._session.may_promote
        )

    def _case(self, request: Request) -> Response:
        return pages.history_page(self._project(), _case_id(request), _page_request(request))

    def _suspend(self, request: Request) -> Response:
        return pages.suspension_page(self._project(), _case_id(request), _page_request(request))

    async def _promote(self, request: Request) -> Response:
        self._session.check_origin(request)
        form = await read_form(request)
        if not form.keys() >= {"run", "replacing"}:
            raise HTTPException(400, "The form needs both `run` and `replacing`.")
        return await run_in_threadpool(self._promoted, form)

    def _promoted(self, form: dict[str, str]) -> Response:
        page_request = PageRequest("/", {"locale": form.get("locale", "")})
        project = self._project()
        store, suite = project.store, project.suite
        options = PromoteOptions(utc_now_iso(), form["replacing"], self._target)
        try:
            if old := store.read_baseline(suite.tenant, suite.name):  # A button has no flags.
                with_answers = old.has_responses and suite.record_responses and not old.redacted
                options = options._replace(redacted=old.redacted, with_answers=with_answers)
            with completing_commands(project, self._target):
                promoted = promote_run(project, form["run"], options)
        except (Refusal, OSError) as error:
            return self._runs_page(page_request, 400, refusal=refusal_text(error))
        return self._runs_page(
            page_request,
            promoted=promoted.baseline.key,
            baseline_path=str(store.baseline_path(suite.tenant, suite.name)),
            promotion_notes=promoted.notes,
        )


def _was_edited(project: Project) -> bool:
    """Whether a file or a folder that loading the suite read has changed since."""
    if (tracker := project.loaded.tracker) is None:
        return True
    tree, written = tracker.tree, tracker.of_kind("written")
    read = tracker.of_kind("module") | tracker.of_kind("read")
    files = {key: digest for key, digest in read.items() if key not in written}
    folders = tracker.of_kind("listed").items()
    return tree.digests(files) != files or any(tree.entries(key) != seen for key, seen in folders)


def _page_request(request: Request) -> PageRequest:
    return PageRequest(request.scope["path"], request.query_params)


def _case_id(request: Request) -> str:
    return request.path_params["id"] or request.query_params.get("id", "")


def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal | OSError):
        status, message = 404 if isinstance(error, RunNotFoundError) else 400, refusal_text(error)
    else:
        assert isinstance(error, HTTPException)
        status, message = error.status_code, error.detail
        if status == 405:  # a path is known by its method too
            status, message = 404, "Not Found"
    page_request = PageRequest("/", {"locale": request.query_params.get("locale", "")})
    return page_request.page("refused.html", status, status=status, message=message)


def serve(
    project: Project,
    host: str,
    port: int,
    *,
    target: str | None,
    allow_promote: bool,
    announce: Callable[[str], None],
) -> None:
    """`announce` is given the address to open, once connections are accepted."""
    with _listening(host, port) as listener, suppress(KeyboardInterrupt):
        address = Address(host, listener.getsockname()[1])
        session = Session(address, may_promote=allow_promote)
        config = uvicorn.Config(
            Viewer(project, target, session).app(address),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        compile_templates()
        announce(session.url)
        uvicorn.Server(config).run(sockets=[listener])


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(
            f"cannot listen on --host {host} --port {port}: {error.strerror}. "
            "Name another, or pass --port 0 for any free port"
        ) from error
