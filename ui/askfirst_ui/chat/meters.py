"""The chat's Prometheus metrics."""

from fastapi import Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Meters:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.decisions = Counter("askfirst_decisions", "Turns", ["decision"], registry=registry)
        self.refusals = Counter("askfirst_busy", "Messages turned away", registry=registry)
        self.failures = Counter("askfirst_failures", "Turns that failed", registry=registry)
        self.waiting = Gauge("askfirst_queue_length", "Turns that wait", registry=registry)
        self.seconds = Histogram(
            "askfirst_seconds", "Time from arrival", ["stage"], buckets=SECONDS, registry=registry
        )

    def report(self) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)
