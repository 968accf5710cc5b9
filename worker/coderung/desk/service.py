"""The review desk as `coderung serve` sees it."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any

from coderung.desk.config import DeskConfig
from coderung.desk.feed import Feed, Outgoing
from coderung.desk.ledger import Ledger
from coderung.desk.log import open_log
from coderung.desk.office import Office
from coderung.desk.records import LABEL_PREFIX, ledger_topic, queue_topic, read_ledger
from coderung.desk.routes import Routes
from coderung.errors import BrokerError
from coderung.stream.batch import Batch
from coderung.stream.metrics import Metrics
from coderung.stream.publisher import open_publisher
from coderung.stream.topics import ensure
from coderung.stream.worker import first_of
from coderung.web.access import Area
from coderung.web.server import Worker

# A batch this large has been waiting.
BACKLOG_BATCH = 500
PRESSED_SECONDS = 1


@asynccontextmanager
async def alongside(work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.Task[None]]:
    """Run `work` as a task for as long as the block does."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


class Desk:
    """Give `sink` to the coding loop, `forget` to the learner and `area` to the server, within `running`."""

    def __init__(self, config: DeskConfig, metrics: Metrics) -> None:
        self._config = config
        self._metrics = metrics
        self._ledger = Ledger()
        self._feed = Feed(config, self._ledger)
        self._routes = Routes(config)
        self._office: Office | None = None
        self._pressed_until = 0.0
        self.area = Area(self._routes.table(), config.review_token, "review_token")

    def sink(self, batch: Batch) -> list[Outgoing]:
        if len(batch.ids) >= BACKLOG_BATCH:
            self._pressed_until = time.monotonic() + PRESSED_SECONDS
        return self._feed(batch)

    def _pressed(self) -> bool:
        return time.monotonic() < self._pressed_until

    async def forget(self, ids: Sequence[str], timestamp_ms: int) -> None:
        if self._office is None:
            raise BrokerError("the review desk is not running.")
        if descriptions := [id for id in ids if not id.startswith(LABEL_PREFIX)]:
            await self._office.forget(descriptions, timestamp_ms)

    @asynccontextmanager
    async def running(self, worker: Worker) -> AsyncIterator[asyncio.Task[None]]:
        """Makes the desk's topics and reads past decisions. The task that it gives ends only by raising."""
        config = self._config
        await ensure(config, queue_topic(config), ledger_topic(config))
        async with (
            open_publisher(config) as publisher,
            open_log(config, publisher, ledger_topic(config).name, read_ledger) as decisions,
        ):
            office = Office(config, self._metrics, publisher, decisions, self._ledger, self._pressed)
            async with alongside(office.run()) as task:
                await first_of(decisions.catch_up(), asyncio.shield(task))
                self._office = office
                self._routes.open(office, worker)
                yield task
