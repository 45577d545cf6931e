"""These fail when a new Faust or aiokafka changes a private hook that the driver stands on."""

import inspect

import faust
import pytest
from aiokafka import AIOKafkaClient
from aiokafka.consumer import fetcher
from faust.tables.recovery import Recovery
from faust.transport.consumer import Fetcher
from faust.transport.drivers import aiokafka as stock
from mode import Service

from douse.workers.stream import driver


@pytest.mark.parametrize(
    ("ours", "hooks"),
    [
        (driver.BatchApp, ["_new_transport", "_create_directories"]),
        (driver._Thread, ["_create_worker_consumer", "start", "call_thread"]),
        (
            driver.BatchConsumer,
            ["_new_consumer_thread", "_drain_messages", "perform_seek", "wait_empty", "ack"]
            + ["force_commit", "on_partitions_revoked", "on_partitions_assigned", "on_buffer_full"]
            + ["verify_all_partitions_active"],
        ),
    ],
)
def test_each_override_still_overrides(ours, hooks):
    for hook in hooks:
        theirs = inspect.signature(getattr(ours.__base__, hook))
        assert list(inspect.signature(vars(ours)[hook]).parameters) == list(theirs.parameters)


@pytest.mark.parametrize(
    ("caller", "call"),
    [
        (Fetcher, "._drain_messages("),
        (Recovery._resume_streams, ".perform_seek()"),
        (stock.Consumer.commit, ".force_commit("),
        (stock.AIOKafkaConsumerThread._create_consumer, "._create_worker_consumer("),
        (Service.start, "._default_start()"),
        (fetcher.Fetcher._proc_fetch_request, " MemoryRecords("),
        (AIOKafkaClient._md_synchronizer, "self._metadata_update("),
        (faust.App._consumer_wait_empty, ".wait_empty()"),
    ],
)
def test_the_library_still_calls_it(caller, call):
    assert call in inspect.getsource(caller)
