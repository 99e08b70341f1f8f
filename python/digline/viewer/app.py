"""The routes. Each reads the store anew, in a worker thread; the suite was loaded once."""

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from digline.errors import Refusal
from digline.host.clock import utc_now_iso
from digline.host.loading import price_for
from digline.host.project import Project
from digline.host.promoting import promote, promotion_notes
from digline.report.codes import refusal_text
from digline.store.refusals import RunNotFoundError
from digline.viewer import cases, comparing, runs
from digline.viewer.guards import Address, Session, check_request, read_form
from digline.viewer.visit import Visit


class Viewer:
    """Without a `session` it writes nothing, and has no route that could."""

    def __init__(self, project: Project, target: str | None, session: Session | None) -> None:
        self._project, self._target, self._session = project, target, session
        self._config_hash = project.suite.config_hash(pricing=price_for(project.loaded, target))

    def app(self, address: Address) -> Starlette:
        async def guarded(request: Request, proceed: RequestResponseEndpoint) -> Response:
            try:
                check_request(request, address)
            except HTTPException as error:
                return _refused(request, error)
            return await proceed(request)

        routes = [
            Route("/", self._home),
            Route("/compare", self._compare),
            Route("/case/{id:path}", self._case),
            Route("/suspend/{id:path}", self._suspend),
        ]
        if self._session:
            routes.append(Route("/promote", self._promote, methods=["POST"]))
        app = Starlette(
            routes=routes,
            middleware=[Middleware(BaseHTTPMiddleware, guarded)],
            exception_handlers=dict.fromkeys((HTTPException, Refusal, OSError), _refused),
        )
        app.router.redirect_slashes = False
        return app

    async def _home(self, request: Request) -> Response:
        if self._session and "launch" in request.query_params:
            return self._session.launch(request.query_params["launch"])
        return await run_in_threadpool(self._runs_page, _visit(request))

    def _runs_page(self, visit: Visit, status: int = 200, **outcome: object) -> Response:
        values = runs.context(self._project, self._config_hash, visit)
        return visit.page("runs.html", status, **values, **outcome, may_promote=bool(self._session))

    def _compare(self, request: Request) -> Response:
        return comparing.page(self._project, _visit(request), may_promote=bool(self._session))

    def _case(self, request: Request) -> Response:
        return cases.history_page(self._project, _case_id(request), _visit(request))

    def _suspend(self, request: Request) -> Response:
        return cases.suspension_page(self._project, _case_id(request), _visit(request))

    async def _promote(self, request: Request) -> Response:
        assert self._session
        self._session.check(request)
        form = await read_form(request)
        if not form.keys() >= {"run", "replacing"}:
            raise HTTPException(400, "The form needs both `run` and `replacing`.")
        return await run_in_threadpool(self._promoted, form)

    def _promoted(self, form: dict[str, str]) -> Response:
        visit = Visit("/", {"locale": form.get("locale", "")})
        try:
            baseline = promote(
                *self._project,
                form["run"],
                target=self._target,
                replacing=form["replacing"],
                promoted_at=utc_now_iso(),
            )
        except (Refusal, OSError) as error:
            return self._runs_page(visit, 400, refusal=refusal_text(error))
        store, suite = self._project.store, self._project.suite
        return self._runs_page(
            visit,
            promoted=baseline.key,
            baseline_path=str(store.baseline_path(suite.tenant, suite.name)),
            promotion_notes=list(promotion_notes(baseline, suite)),
        )


def _visit(request: Request) -> Visit:
    return Visit(request.scope["path"], request.query_params)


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
    visit = Visit("/", {"locale": request.query_params.get("locale", "")})
    return visit.page("refused.html", status, status=status, message=message)
