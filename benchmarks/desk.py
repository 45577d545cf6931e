"""How long a moderator's next item takes from a queue of 100,000, beside one of 100.

PYTHONPATH=tests python benchmarks/desk.py

Each queue has a Redis and a server of its own, and they are asked in turn. The model is a scripted
one, since a real model's time to mark the driving words would hide the queue's.
"""

import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import redis

from douse.workers.core.redis_client import connect
from douse.workers.core.review.queue import ReviewQueue
from support.desk import DeskDoor
from support.scripted import comment, scripted_moderator
from support.servers import RedisServer

SIZES = (100, 100_000)
ROUNDS = 500
PROXY = {"DOUSE_DESK__PROXY_HEADER": "X-User", "DOUSE_DESK__PROXY_ADDRESSES": "127.0.0.1"}
VIEWS = {"unfiltered": {}, "filtered": {"community": "c0", "label": "toxic", "language": "en"}}


def fill(door: DeskDoor, size: int) -> float:
    """Returns Redis's bytes for each item."""
    moderator, dice = scripted_moderator(**door.env), random.Random(0)
    client = connect(moderator.settings)
    queue, before = ReviewQueue(client, moderator.settings), client.info()["used_memory"]
    text = "only an idiot would think that this is the way to do it toxic=0.6 {}={:.2f}"
    for start in range(0, size, 100):
        comments = [
            comment(
                str(number),
                text.format(dice.choice(("toxic", "threat")), dice.uniform(0.5, 0.89)),
                f"author{number // 3}",
                community=f"c{number % 20}",
            )
            for number in range(start, start + 100)
        ]
        queue.add(moderator.assess(comments))
    assert queue.figures().review == size
    return (client.info()["used_memory"] - before) / size


def seconds_for_next(door: DeskDoor, view: dict[str, str]) -> float:
    started = time.perf_counter()
    asked = {"tab": "a", "want": 1, "view": view}
    answer = door.post("/desk/hold", asked, **{"X-User": "mod", "X-Desk": "mod"})
    assert len(answer.body["items"]) == 1
    return time.perf_counter() - started


def redis_cpu_seconds(door: DeskDoor) -> float:
    used = redis.Redis.from_url(door.env["DOUSE_REDIS__URL"]).info("cpu")
    return used["used_cpu_user"] + used["used_cpu_sys"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        doors = []
        for size in SIZES:
            server = stack.enter_context(
                RedisServer(Path(folder, f"redis{size}"), "--appendonly", "no")
            )
            door = DeskDoor(Path(folder, f"door{size}"), DOUSE_REDIS__URL=server.url, **PROXY)
            doors.append(stack.enter_context(door))
            print(f"{size:7,} waiting: {fill(door, size):,.0f} bytes of Redis each")
        for name, view in VIEWS.items():
            before = [*map(redis_cpu_seconds, doors)]
            rounds = [[seconds_for_next(door, view) for door in doors] for _ in range(ROUNDS)]
            few, many = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"{name}: median {few:.2f} ms and {many:.2f} ms, ratio {many / few:.2f}")
            spent = (
                redis_cpu_seconds(door) - start for door, start in zip(doors, before, strict=True)
            )
            few, many = (1000 * seconds / ROUNDS for seconds in spent)
            print(f"  of Redis's CPU: {few:.2f} ms and {many:.2f} ms, ratio {many / few:.2f}")


if __name__ == "__main__":
    main()
