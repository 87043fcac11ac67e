"""The service's figures, for Prometheus. None holds a caller's words."""

from collections.abc import Callable, Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from suc_torch.model.explanation import Answer

LATENCY_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """`waiting` gives the requests in each lane."""

    def __init__(self, waiting: Callable[[], Mapping[str, int]]) -> None:
        self._waiting, self._registry = waiting, CollectorRegistry()
        ours = self._registry
        ProcessCollector(registry=ours)
        self._latency = Histogram(
            "suc_latency_seconds",
            "From a whole request, or the end of a turn, to its answer",
            ["endpoint"],
            buckets=LATENCY_BUCKETS,
            registry=ours,
        )
        self._queue = Gauge("suc_queue_length", "Requests that wait", ["lane"], registry=ours)
        self._classes = Counter("suc_predictions", "Those not rejected", ["label"], registry=ours)
        self._rejections = Counter("suc_rejections", "Those rejected", ["reason"], registry=ours)
        self.refusals = Counter(
            "suc_refusals", "By HTTP status or close code", ["status"], registry=ours
        )
        self.streams = Gauge("suc_streams", "Live calls", registry=ours)

    def count(self, answer: Answer, endpoint: str, seconds: float) -> None:
        self._latency.labels(endpoint).observe(seconds)
        if reason := answer.get("reason"):
            self._rejections.labels(reason).inc()
        elif "label" in answer:
            self._classes.labels(answer["label"]).inc()

    def text(self) -> bytes:
        for lane, length in self._waiting().items():
            self._queue.labels(lane).set(length)
        return generate_latest(self._registry)
