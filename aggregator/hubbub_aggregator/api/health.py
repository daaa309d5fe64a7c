from fastapi import APIRouter

from hubbub_aggregator.api.schemas import PROBLEMS
from hubbub_aggregator.problems import Problem
from hubbub_aggregator.service import Service


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["health"], responses=PROBLEMS)

    @router.get("/healthz", summary="The process is running")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz", summary="Every role can do its work")
    async def ready() -> dict[str, str]:
        if problems := service.problems():
            raise Problem(503, "; ".join(problems))
        return {"status": "ok"}

    return router
