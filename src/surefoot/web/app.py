"""The lab's routes. It answers only its own page, on this machine."""

import threading
from collections.abc import Callable
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse

from surefoot.base.errors import SurefootError
from surefoot.reports.page import render, to_json
from surefoot.tasks.showcase import BENCH, Knobs
from surefoot.web import views
from surefoot.web.bench import Bench
from surefoot.web.settings import COURSES, HORIZONS, LONGEST, WAYS, Setting

_SLICE = 0.04  # seconds of waiting for the curve, after which the page may ask for something newer


def app_of(bench: Bench) -> FastAPI:
    app, turn = FastAPI(openapi_url=None, dependencies=[Depends(_same_origin)]), threading.Lock()
    # Against DNS rebinding.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    knobs = Knobs.model_json_schema()["properties"]
    page = render(
        "web/lab.html",
        True,
        story=BENCH.story,
        ways=WAYS,
        knobs=knobs,
        first=Setting(),
        longest=LONGEST,
        courses=COURSES,
    )

    def answer(setting: Setting, view: Callable[[], dict[str, Any]]) -> Response:
        with turn:
            shown = view() if bench.ready(setting.way) else {"waiting": True}
        return Response(to_json(shown), media_type="application/json")

    @app.get("/")
    def index() -> Response:
        return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})

    @app.post("/courses")
    def courses(setting: Setting) -> Response:
        return answer(setting, lambda: views.courses(bench, setting))

    @app.post("/curve")
    def curve(setting: Setting) -> Response:
        return answer(setting, lambda: {"complete": len(bench.curve(setting, _SLICE)) == len(HORIZONS)})

    @app.post("/charts")
    def charts(setting: Setting) -> Response:
        return answer(setting, lambda: views.figures(bench, setting))

    @app.exception_handler(SurefootError)
    def fail(request: Request, error: SurefootError) -> Response:
        return JSONResponse({"detail": str(error)}, 503)

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> Response:
        """FastAPI's own reply repeats the input, and so fails on NaN."""
        faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    return app


def _same_origin(request: Request) -> None:
    """A browser names the origin of every POST, and only those start work."""
    own = f"http://{request.headers['host']}"
    if request.headers.get("origin", own) != own:
        raise HTTPException(403, "The lab answers only its own page.")
