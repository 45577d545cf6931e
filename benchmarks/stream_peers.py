"""Workers to compare ours with, one for each name: python stream_peers.py NAME

Each reads douse's own settings for its addresses and topics.
"""

import asyncio
import hashlib
import json
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from douse.models.scorer import LABELS
from douse.schemas.environment import load_settings

settings = load_settings()
topics = settings.topic_names


def verdicts_for(comments: list[dict], scores: Sequence[Sequence[float]], redis: Any) -> list[dict]:
    """The worker's job as one would first write it: a sorted set an author, a pipeline a batch."""
    pipeline, verdicts = redis.pipeline(transaction=False), []
    for comment, row in zip(comments, scores, strict=True):
        worst, when = max(row), comment.get("created_at") or time.time()
        action = "block" if worst >= 0.9 else "review" if worst >= 0.5 else "allow"
        key = f"{settings.namespace}:{comment['author_id']}"
        if action == "block":
            pipeline.zadd(key, {comment["id"]: when})
        pipeline.zcount(key, when - 30 * 86400, when)
        verdicts.append(
            {name: comment.get(name) for name in ("id", "author_id", "community", "created_at")}
            | {"scores": dict(zip(LABELS[:6], row, strict=True)), "action": action}
            | {"text_digest": hashlib.sha256(comment["text"].encode()).hexdigest()[:16]}
            | {"author": len(pipeline) - 1}
        )
    replies = pipeline.execute()
    return [verdict | {"author": {"points": replies[verdict["author"]]}} for verdict in verdicts]


def no_op() -> None:
    """douse itself, with a scorer that does no work."""
    import numpy as np

    from douse.workers.cli.stream import worker
    from douse.workers.core import fallback

    class Nothing:
        name, labels, languages, thresholds = "none", LABELS, (), dict[str, dict]()

        def score(self, texts: Sequence[str]) -> np.ndarray:
            return np.full((len(texts), len(LABELS)), 0.0123, np.float32)

    fallback.load_scorer = lambda *_, **__: Nothing()
    worker()


def faust_take() -> None:
    import faust
    import redis

    app = faust.App(
        settings.group,
        broker=f"kafka://{settings.kafka.brokers}",
        datadir=tempfile.mkdtemp(dir="."),
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    client = redis.Redis.from_url(settings.redis.url.get_secret_value())
    results = app.topic(topics.results)

    @app.agent(app.topic(topics.comments))
    async def moderate(stream: Any) -> None:
        async for comments in stream.take(512, within=0.05):
            verdicts = verdicts_for(comments, [[0.0123] * 6] * len(comments), client)
            await asyncio.gather(*[await results.send(key=v["id"], value=v) for v in verdicts])

    faust.Worker(app, loglevel="error", quiet=True).execute_from_commandline()


def toxic_bert_loop() -> None:
    import redis
    from confluent_kafka import Consumer, Producer
    from peers import ToxicBert

    model, servers = ToxicBert(), {"bootstrap.servers": settings.kafka.brokers}
    client = redis.Redis.from_url(settings.redis.url.get_secret_value())
    group = {"group.id": settings.group, "auto.offset.reset": "earliest"}
    consumer, producer = (
        Consumer(servers | group | {"enable.auto.commit": False}),
        Producer(servers),
    )
    consumer.subscribe([topics.comments])
    while True:
        if comments := [json.loads(record.value()) for record in consumer.consume(256, 0.05)]:
            scores = model.score([comment["text"] for comment in comments]).tolist()
            for verdict in verdicts_for(comments, scores, client):
                producer.produce(topics.results, json.dumps(verdict), verdict["id"])
            producer.flush()
            consumer.commit()


def relay() -> None:
    """The least that any worker can do: each record goes out as it came in."""
    import uvloop
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

    async def run() -> None:
        servers = {"bootstrap_servers": settings.kafka.brokers}
        group = {"group_id": settings.group, "auto_offset_reset": "earliest"}
        async with (
            AIOKafkaConsumer(topics.comments, **servers, **group) as consumer,
            AIOKafkaProducer(**servers, acks="all") as producer,
        ):
            async for record in consumer:
                await producer.send(topics.results, record.value, record.key)

    uvloop.run(run())


if __name__ == "__main__":
    {peer.__name__: peer for peer in (no_op, faust_take, toxic_bert_loop, relay)}[sys.argv[1]]()
