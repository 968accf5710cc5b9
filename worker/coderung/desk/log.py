"""Reading and writing one of the desk's topics."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Generic

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError

from coderung.desk.records import R, Reader, Record, pack
from coderung.errors import BrokerError
from coderung.stream.config import StreamConfig
from coderung.stream.connection import open_consumer, partitions_of
from coderung.stream.publisher import Publisher


class Log(Generic[R]):
    """A topic of one partition, read from its start by one task while others append to it."""

    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        asker: AIOKafkaConsumer,
        publisher: Publisher,
        read: Reader[R],
        timeout: float,
    ) -> None:
        [self._partition] = consumer.assignment()
        self._consumer = consumer
        self._asker = asker
        self._publisher = publisher
        self._read = read
        self._timeout = timeout
        self._moved = asyncio.Event()
        self.position = 0
        """The records before this offset have been dealt with."""

    async def records(self) -> AsyncIterator[R]:
        """Each record, for ever. One counts as dealt with once the next is asked for."""
        while True:
            self._move(await self._consumer.position(self._partition))
            fetched = await self._consumer.getmany(timeout_ms=1000)
            for record in fetched.get(self._partition, ()):
                yield self._read(record.value, record.topic, record.offset)
                self._move(record.offset + 1)

    def _move(self, position: int) -> None:
        if position != self.position:
            self.position = position
            self._moved.set()

    @property
    def behind(self) -> bool:
        return self.position < (self._consumer.highwater(self._partition) or 0)

    async def start(self) -> int:
        """The first offset that the topic still holds."""
        return await self._offset(self._asker.beginning_offsets)

    async def end(self) -> int:
        """The offset that the topic will write next."""
        return await self._offset(self._asker.end_offsets)

    async def _offset(self, ask: Callable[..., Any]) -> int:
        try:
            return int((await ask([self._partition]))[self._partition])
        except KafkaError as error:
            raise BrokerError(f"Kafka did not give the offsets of {self._partition.topic}.") from error

    async def append(self, record: Record) -> int:
        """Returns the offset after the record, once Kafka has confirmed it."""
        return (await self._publisher.send(self._partition.topic, [(None, pack(record))], 0))[0] + 1

    async def reach(self, offset: int) -> None:
        """Wait until every record before `offset` has been dealt with, for as long as reading goes on."""
        while self.position < offset:
            self._moved.clear()
            try:
                async with asyncio.timeout(self._timeout):
                    await self._moved.wait()
            except TimeoutError:
                raise BrokerError(f"{self._partition.topic} is not being read.") from None

    async def catch_up(self) -> None:
        await self.reach(await self.end())


@asynccontextmanager
async def open_log(
    config: StreamConfig, publisher: Publisher, topic: str, read: Reader[R]
) -> AsyncIterator[Log[R]]:
    # A question on the reader's own connection would wait half a second behind its fetch.
    async with open_consumer(config) as consumer, open_consumer(config) as asker:
        consumer.assign(await partitions_of(consumer, topic))
        yield Log(consumer, asker, publisher, read, config.broker_timeout)
