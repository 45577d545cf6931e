"""The consumer on a real broker. These also cover the private parts of aiokafka that it uses."""

import asyncio

import pytest
from aiokafka.errors import KafkaError

from douse.schemas.environment import settings_from
from douse.workers.stream.consumer import GroupConsumer

pytestmark = pytest.mark.usefixtures("apache_kafka")


async def join(deployment, group="douse"):
    consumer = GroupConsumer(settings_from(deployment.env | {"DOUSE_KAFKA__GROUP": group}))
    consumer.subscribe([deployment.topic("comments"), deployment.topic("decisions")])
    await consumer.start()
    await consumer.rewind()
    return consumer


def test_new_groups_read_at_once(deployment):
    """If aiokafka's fetch loop misses a wake-up, it sleeps for its whole prefetch backoff."""
    deployment.produce({"id": n, "text": "fine"} for n in range(30))

    async def read_all(group):
        consumer, count = await join(deployment, group), 0
        assert consumer._fetcher._prefetch_backoff < 1
        while count < 30:
            count += len((await consumer.fetch(100, 10**6)).records)
        await consumer.stop()

    async def run():
        async with asyncio.timeout(35):
            await asyncio.gather(*(read_all(f"g{number}") for number in range(20)))

    asyncio.run(run())


def test_a_fetch_stops_at_its_size_and_reports_exactly_where(deployment):
    zstd = deployment.producer(**{"compression.type": "zstd"})
    deployment.produce([b"x" * 5000] * 200, producer=zstd, partition=0, headers={"h": b"y" * 4999})

    async def run():
        consumer, offsets = await join(deployment), []
        while len(offsets) < 200:
            batch = await consumer.fetch(1000, 300_000)
            offsets += [record.offset for _, record in batch.records]
            assert batch.size == 10_000 * len(batch.records) <= 2 * 300_000
            assert max(batch.ends.values()) == len(offsets)
        assert offsets == list(range(200))
        await consumer.stop()

    asyncio.run(run())


def test_metadata_is_not_asked_for_in_a_busy_loop(deployment):
    async def run():
        consumer, clock = await join(deployment), asyncio.get_running_loop().time
        started = clock()
        for _ in range(8):
            await consumer._client.force_metadata_update()
        assert clock() - started > 0.5
        await consumer.stop()

    asyncio.run(run())


def test_a_dead_fetcher_does_not_pass_for_a_quiet_topic(deployment):
    async def run():
        consumer = await join(deployment)
        consumer._fetcher._get_actions_per_node = None
        with pytest.raises(KafkaError, match="Unexpected error"):
            for _ in range(20):
                await consumer.fetch(10, 1000)
        await consumer._coordinator.close()
        await consumer._client.close()
        consumer._topic_ids.close()

    asyncio.run(run())
