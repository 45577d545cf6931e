"""The worker's memory against a backlog of 1,000,000 comments, and the time it takes to stop.

PYTHONPATH=tests python benchmarks/backlog.py REDDIT_DUMP.zst

The dump is repeated under new ids and authors, so this is no measure of speed.
"""

import argparse
import tempfile
import time
from itertools import count, islice
from pathlib import Path

import psutil
from corpora import reddit

from support.deployment import Deployment
from support.servers import KafkaServer, RedisServer

BACKLOG = 1_000_000
MARKS = (100_000, 300_000, 600_000, 950_000)
STEP = 10_000
"""A wait gives up after two minutes, so each is for a few comments."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    comments = reddit(parser.parse_args().dump)
    repeated = (
        comment | {"id": f"{turn}-{comment['id']}", "author_id": f"{turn}-{comment['author_id']}"}
        for turn in count()
        for comment in comments
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as broker,
        RedisServer(Path(folder, "redis")) as redis_server,
        Deployment(broker, redis_server.url, folder) as deployment,
    ):
        deployment.create_topics().produce(islice(repeated, BACKLOG))
        worker = deployment.start_worker().wait_until_ready()
        for due in range(STEP, MARKS[-1] + 1, STEP):
            worker.wait_for(lambda due=due: worker.metric("douse_comments_total") >= due, due)
            if due in MARKS:
                memory = psutil.Process(worker.process.pid).memory_info().rss
                print(f"after {due:9,} comments: {memory / 1e6:.0f} MB")
        started = time.perf_counter()
        code = worker.stop()
        print(f"SIGTERM in mid-backlog: exit code {code} in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
