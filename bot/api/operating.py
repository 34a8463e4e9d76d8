"""/healthz and /metrics. Neither needs a key, so neither says anything about people or messages."""

from collections.abc import Iterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from tortoise.functions import Count

from bot.api.problems import Rejected
from bot.api.schemas import HealthView
from bot.health import Health
from engine.store.models import Delivery, Request, Work
from engine.store.transactions import Clock


class _Reading(Collector):
    def __init__(self, metrics: list[GaugeMetricFamily]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        yield from self._metrics


class OperatingApi:
    def __init__(self, health: Health, clock: Clock) -> None:
        self._health, self._clock = health, clock

    async def health(self, http: web.Request) -> HealthView:
        """The health of each part. Only a failing database makes this a 503; /status gives the causes."""
        problems = await self._health.check()
        if problems["database"]:
            raise Rejected(503, f"database: {problems['database']}")
        return HealthView(
            status="degraded" if any(problems.values()) else "ok",
            parts={name: "failing" if problem else "ok" for name, problem in problems.items()},
        )

    async def metrics(self, http: web.Request) -> web.Response:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Reading(await self._read()))
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _read(self) -> list[GaugeMetricFamily]:
        up = GaugeMetricFamily("leeway_part_up", "Whether a part is healthy.", labels=["part"])
        for name, problem in (await self._health.check()).items():
            up.add_metric([name], not problem)
        outbox = GaugeMetricFamily("leeway_deliveries", "Deliveries still owed.", labels=["channel", "state"])
        owed = (
            Delivery.filter(state__in=["waiting", "failed"])
            .annotate(n=Count("id"))
            .group_by("channel", "state")
        )
        for channel, state, number in await owed.values_list("channel", "state", "n"):
            outbox.add_metric([channel, state], number)
        overdue = await Work.filter(due_at__lte=self._clock()).count()
        pending = await Request.filter(status="pending").count()
        return [
            up,
            outbox,
            GaugeMetricFamily("leeway_requests_pending", "Requests waiting for an answer.", pending),
            GaugeMetricFamily("leeway_work_due", "Work that is due and not yet started.", overdue),
        ]
