"""The HTTP interface of whichever roles a process has."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp

from hubbub_aggregator.api import answers, devices, health, page
from hubbub_aggregator.api.front import Front
from hubbub_aggregator.problems import Problem
from hubbub_aggregator.service import Service
from hubbub_sketches.errors import HubbubError


async def _as_problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        findings = (f"{found['loc'][1]}: {found['msg']}" for found in error.errors()[:5])
        return Problem(400, "; ".join(findings)).response()
    if isinstance(error, HTTPException):
        detail = f"this service has no {request.method} {request.url.path:.100}"
        response = Problem(error.status_code, detail).response()
        response.headers.update(error.headers or {})
        return response
    return Problem.of(error).response()


def make_app(service: Service) -> ASGIApp:
    api = FastAPI(
        title="Hubbub",
        summary="Frequency estimation with differential privacy",
        version=version("hubbub"),
        docs_url=None,  # these pages would load scripts from another site
        redoc_url=None,
    )
    for kind in (Problem, HubbubError, RequestValidationError, HTTPException):
        api.add_exception_handler(kind, _as_problem)
    api.include_router(health.routes(service))
    api.include_router(devices.routes(service.catalog, takes_uploads=bool(service.gateway)))
    if service.queries and "api" in service.settings.roles:
        api.include_router(answers.routes(service.catalog, service.queries))
        api.include_router(page.routes())
    return Front(api, service.gateway, service.access)
