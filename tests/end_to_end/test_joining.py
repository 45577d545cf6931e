"""A new group's first fetch races with the client's own search for its offsets."""

import asyncio

import pytest

from douse.schemas.environment import settings_from
from douse.workers.stream.consumer import GroupConsumer

pytestmark = pytest.mark.usefixtures("apache_kafka")


def test_no_new_group_stalls_after_joining(deployment):
    deployment.produce([{"id": n, "text": "fine"} for n in range(30)])

    async def read_as_new_group(number):
        namespace = f"{deployment.settings.namespace}-{number}"
        env = {"DOUSE_NAMESPACE": namespace, "DOUSE_KAFKA__SESSION_TIMEOUT": "30s"}
        consumer = GroupConsumer(settings_from(deployment.env | env))
        consumer.subscribe([deployment.topic("comments"), deployment.topic("decisions")])
        async with consumer, asyncio.timeout(30):  # A stall lasts the request timeout, 40 s.
            await consumer.rewind()
            records = []
            while len(records) < 30:
                records += (await consumer.fetch(100, 2**20)).records
        return len(records)

    async def read_by_tens():
        for first in range(0, 100, 10):
            counts = await asyncio.gather(*map(read_as_new_group, range(first, first + 10)))
            assert counts == [30] * 10

    asyncio.run(read_by_tens())
