"""The routes of the HTTP API and the page."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from bugmill.errors import BugmillError, UsageError
from bugmill.serving.http.schemas import ErrorResponse, RunOverview, SuggestionRequest
from bugmill.serving.options import SuggestionOptions
from bugmill.serving.queries import UnknownReportError
from bugmill.serving.service import SuggestionService
from bugmill.serving.suggestions import Suggestion
from bugmill.serving.visibility import WarehouseUnavailableError
from bugmill.version import __version__

MAX_QUEUED_REQUESTS = 256

_STATIC_DIRECTORY = Path(__file__).parent / "static"
_POLL_INTERVAL_SECONDS = 1
_MAX_VALIDATION_ERRORS = 5
_MAX_ERROR_LOCATION_LENGTH = 80
_RETRY_AFTER_HEADER = {"Retry-After": "1"}
_REPORT_CONTENT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    404: {"model": ErrorResponse, "description": "The run has no public report with that key"},
    413: {"model": ErrorResponse, "description": "The request is too large"},
    422: {"model": ErrorResponse, "description": "The request is invalid"},
    503: {"model": ErrorResponse, "description": "The queue is full, or the warehouse cannot be read"},
}

router = APIRouter()


class _SuggestionQueue:
    """Answers one request at a time. More threads would only contend for the GIL, and use more memory."""

    def __init__(self, service: SuggestionService, unavailable_logins: Sequence[str]) -> None:
        self.executor = ThreadPoolExecutor(1)
        self._advisor = service
        self._unavailable_logins = unavailable_logins
        self._queued_count = 0

    async def submit_request(self, body: SuggestionRequest) -> Suggestion:
        if self._queued_count >= MAX_QUEUED_REQUESTS:
            raise HTTPException(503, "Too many requests are queued; try again.", _RETRY_AFTER_HEADER)
        self._queued_count += 1
        try:
            return await asyncio.wrap_future(
                self.executor.submit(self._compute_suggestion, body, monotonic())
            )
        finally:
            self._queued_count -= 1

    def _compute_suggestion(self, body: SuggestionRequest, requested_at: float) -> Suggestion:
        suggester = self._advisor.get_suggester(requested_at)
        # A login that is no longer public would be named in a note about an unknown person.
        unavailable = [*filter(suggester.people.find_matches, self._unavailable_logins), *body.unavailable]
        options = SuggestionOptions.create(body.top, body.others, body.precision, unavailable)
        return suggester.suggest(body.get_report(), options)


def create_app(service: SuggestionService, unavailable_logins: Sequence[str]) -> FastAPI:
    """Return the application. It has no access control of its own; wrap it in `SecurityMiddleware`."""
    # FastAPI's documentation pages load scripts from other servers, so the page renders the schema itself.
    app = FastAPI(title="bugmill", version=__version__, docs_url=None, redoc_url=None, lifespan=_watch_run)
    app.state.service = service
    app.state.queue = _SuggestionQueue(service, unavailable_logins)
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))
    app.exception_handler(BugmillError)(_handle_bugmill_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    return app


@asynccontextmanager
async def _watch_run(app: FastAPI) -> AsyncIterator[None]:
    """Poll the run while the server is up, so that a refresh is loaded before the next request arrives."""

    async def poll_run() -> None:
        while True:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            with suppress(WarehouseUnavailableError):
                await asyncio.to_thread(app.state.service.get_suggester)

    polling_task = asyncio.create_task(poll_run())
    with app.state.queue.executor:
        yield
        polling_task.cancel()


@router.post("/api/suggest", response_model=Suggestion, responses=_ERROR_RESPONSES, operation_id="suggest")
async def suggest(body: SuggestionRequest, request: Request) -> Response:
    """Suggest the fixers, components and duplicates of a report, with past reports as evidence."""
    queue: _SuggestionQueue = request.app.state.queue
    return _create_json_response(await queue.submit_request(body))


@router.get(
    "/api/suggest", response_model=Suggestion, responses=_ERROR_RESPONSES, operation_id="suggest_by_query"
)
async def suggest_by_query(parameters: Annotated[SuggestionRequest, Query()], request: Request) -> Response:
    """Do the same as POST, with the body's members as query parameters. Repeat a parameter for a list."""
    return await suggest(parameters, request)


@router.get("/api/run", response_model=RunOverview, operation_id="run")
def get_run_overview(request: Request) -> Response:
    """Return the run's statistics, deployed models and results."""
    service: SuggestionService = request.app.state.service
    deployment, reload_warnings = service.get_deployment()
    manifest = deployment.manifest
    warnings = [*reload_warnings, *manifest.warnings]
    try:
        components = service.get_suggester().components
    except WarehouseUnavailableError as error:
        components = []
        warnings.insert(0, str(error))
    overview = RunOverview(
        updated_at=manifest.updated_at,
        warnings=warnings,
        projects=manifest.projects,
        components=components,
        models=manifest.models,
        results=manifest.results,
    )
    return _create_json_response(overview)


@router.get("/", include_in_schema=False)
def get_page() -> Response:
    return HTMLResponse((_STATIC_DIRECTORY / "index.html").read_bytes())


@router.get("/docs", include_in_schema=False)
def redirect_to_api_reference() -> Response:
    return RedirectResponse("./#api")


@router.get("/report.html", include_in_schema=False)
def get_report(request: Request) -> Response:
    service: SuggestionService = request.app.state.service
    report_file = service.run_directory.report_file
    if not report_file.is_file():
        raise HTTPException(404, "The run has no report; repeat the `bugmill run`.")
    return HTMLResponse(report_file.read_bytes(), headers={"Content-Security-Policy": _REPORT_CONTENT_POLICY})


def _create_json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value, enc_hook=float), media_type="application/json")


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    """Return a short message. FastAPI's own response would echo the whole input."""
    problems = []
    for problem in error.errors()[:_MAX_VALIDATION_ERRORS]:
        location = ".".join(map(str, problem["loc"]))[:_MAX_ERROR_LOCATION_LENGTH]
        problems.append(f"{location}: {problem['msg']}")
    hint = "" if request.method == "GET" or isinstance(error.body, dict) else " Send a JSON object."
    detail = f"{'; '.join(problems)}.{hint}".encode(errors="replace").decode()
    return JSONResponse({"detail": detail}, 422)


async def _handle_bugmill_error(request: Request, error: BugmillError) -> Response:
    content = {"detail": str(error)}
    if isinstance(error, WarehouseUnavailableError):
        return JSONResponse(content, 503, _RETRY_AFTER_HEADER)
    if isinstance(error, UnknownReportError):
        return JSONResponse(content, 404)
    return JSONResponse(content, 422 if isinstance(error, UsageError) else 500)
