"""Reading and writing one of the desk's topics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Generic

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
        self, consumer: AIOKafkaConsumer, publisher: Publisher, read: Reader[R], timeout: float
    ) -> None:
        [self._partition] = consumer.assignment()
        self._consumer = consumer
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

    async def bounds(self) -> tuple[int, int]:
        """The first offset that the topic still holds, and the one that it will write next."""
        try:
            starts = await self._consumer.beginning_offsets([self._partition])
            ends = await self._consumer.end_offsets([self._partition])
        except KafkaError as error:
            raise BrokerError(f"Kafka did not say where {self._partition.topic} ends.") from error
        return starts[self._partition], ends[self._partition]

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
        await self.reach((await self.bounds())[1])


@asynccontextmanager
async def open_log(
    config: StreamConfig, publisher: Publisher, topic: str, read: Reader[R]
) -> AsyncIterator[Log[R]]:
    async with open_consumer(config) as consumer:
        consumer.assign(await partitions_of(consumer, topic))
        yield Log(consumer, publisher, read, config.broker_timeout)
