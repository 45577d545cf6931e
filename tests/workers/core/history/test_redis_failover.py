"""Sentinel and Cluster, on real nodes."""

import signal
import threading
import time
import uuid
from collections import Counter

import pytest
import redis

from douse.schemas.environment import settings_from
from douse.schemas.errors import UserError
from douse.workers.core.history.entries import Author
from douse.workers.core.history.redis_store import open_store
from douse.workers.core.history.store import HistoryUnavailable, LocalStore
from douse.workers.core.redis_client import connect
from douse.workers.core.review.queue import ReviewQueue
from support.deployment import Deployment
from support.history import INSULT, THREAT, Platform, on, redis_store
from support.redis_nodes import RedisCluster, RedisSentinel, ask
from support.scripted import SCRIPTED_WORKER, comment, scripted_moderator
from support.tools import free_port, require, wait_for

pytestmark = pytest.mark.slow

AUTHORS = [f"u{number}" for number in range(40)]
QUICK = {"DOUSE_REDIS__TIMEOUT": "1s"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require("redis-server"), require("redis-cli")
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def sentinel(tmp_path_factory):
    require("redis-server")
    with RedisSentinel(tmp_path_factory.mktemp("sentinel")) as nodes:
        yield nodes


@pytest.fixture(params=["cluster", "sentinel"])
def nodes(request):
    return request.getfixturevalue(request.param)


def persistently(call):
    """As the worker does."""

    def attempt():
        try:
            return [call()]
        except HistoryUnavailable:
            return None

    return wait_for(attempt, "Redis")[0]


def insults(round_):
    return [comment(f"{author}-{round_}", INSULT, author, on(0) + round_) for author in AUTHORS]


def strikes(store):
    return Counter({author.id: len(log.entries) for author, log in store.records()})


def test_a_failover_in_mid_stream_loses_no_strike_and_counts_none_twice(nodes):
    """The replica is cut off first, so the primary dies with writes that it alone has."""
    store = redis_store(nodes.url, **QUICK)
    live, undisturbed = scripted_moderator(store), scripted_moderator(LocalStore())
    primary = nodes.primaries()[0]
    [replica] = nodes.replicas_of(primary)
    outcomes = []

    def stream(rounds):
        for round_ in rounds:
            assessments = live.assess(insults(round_))
            escalations = persistently(lambda batch=assessments: live.apply_history(batch))
            outcomes.append((live.verdicts(assessments), escalations))

    stream(range(3))
    ask(replica, "CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
    ask(primary, "CLIENT", "KILL", "TYPE", "replica")
    streaming = threading.Thread(target=stream, args=[range(3, 9)], daemon=True)
    streaming.start()

    def holds_unreplicated_strikes():
        with redis.Redis("127.0.0.1", primary.port) as client:
            keys = client.keys(store._prefix + b"[0-9a-f]" * 32)
            return any(int(client.hget(key, "last")) > 3 for key in keys)

    wait_for(holds_unreplicated_strikes, "a write to the doomed primary")
    time.sleep(0.3)
    primary.stop()
    ask(replica, "CONFIG", "SET", "masterauth", "", "masteruser", "")
    nodes.wait_for_promotion()
    nodes.rejoin(primary)
    streaming.join(120)

    assert strikes(store) == dict.fromkeys(AUTHORS, 9)
    assert outcomes == [undisturbed.moderate(insults(round_)) for round_ in range(9)]


def test_a_primary_that_wakes_after_its_replacement_takes_no_strike_with_it(nodes):
    store = redis_store(nodes.url, **QUICK)
    moderator = scripted_moderator(store)
    persistently(lambda: moderator.moderate(insults(0)))
    primary = nodes.primaries()[0]
    [replica] = nodes.replicas_of(primary)
    primary.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: ask(replica, "INFO")["role"] == "master", "the replica's promotion")
    finally:
        primary.process.send_signal(signal.SIGCONT)
    try:
        acknowledged = bool(moderator.moderate(insults(1)))
    except HistoryUnavailable:
        acknowledged = False
    primary.stop()
    nodes.rejoin(primary)
    if not acknowledged:
        persistently(lambda: moderator.moderate(insults(1)))
    assert strikes(store) == dict.fromkeys(AUTHORS, 2)


def test_a_worker_waits_out_a_failover(cluster, broker, tmp_path):
    def produce(rounds):
        deployment.produce(
            [{"id": f"{a}-{n}", "text": INSULT, "author_id": a} for n in rounds for a in AUTHORS]
        )

    with Deployment(broker, cluster.url, tmp_path, DOUSE_DESK__ENABLED="true") as deployment:
        deployment.create_topics().start_worker(SCRIPTED_WORKER)
        produce(range(3))
        deployment.drain()
        (primary := cluster.primaries()[0]).stop()
        produce(range(3, 9))
        cluster.wait_for_promotion()
        cluster.rejoin(primary)
        deployment.drain()
        assert strikes(deployment.store) == dict.fromkeys(AUTHORS, 9)
        events = {e["id"]: e["new_level"] for e in deployment.read("escalations")}
        assert Counter(events.values()) == dict.fromkeys(("warn", "hold", "suspend"), 40)
        assert ReviewQueue(deployment.store.client, deployment.settings).figures().block == 360


def test_a_write_is_not_acknowledged_until_a_replica_has_it(sentinel):
    namespace = uuid.uuid4().hex
    careful = Platform(redis_store(sentinel.url, namespace, DOUSE_REDIS__TIMEOUT="6s"))
    hasty = Platform(redis_store(sentinel.url, namespace, DOUSE_REDIS__REPLICAS="0"))
    [replica] = sentinel.replicas_of(sentinel.primaries()[0])
    replica.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(2):  # The second try adds nothing, and is no safer.
            with pytest.raises(HistoryUnavailable, match="DOUSE_REDIS__REPLICAS"):
                careful.post("a", THREAT)
        assert careful.points() == 4
        assert hasty.post("b", THREAT)["author"]["points"] == 8
    finally:
        replica.process.send_signal(signal.SIGCONT)
    sentinel.wait_until_whole()


def test_the_documented_acl_is_enough(nodes):
    for node in nodes.nodes:
        ask(node, "ACL", "SETUSER", "douse", "on", ">p@ss", "~douse:*", "+@all", "-@dangerous")
    url = nodes.url.replace("://", "://douse:p%40ss@")
    env = {"DOUSE_NAMESPACE": uuid.uuid4().hex, "DOUSE_ESCALATION__SCOPE": "community"}
    store = open_store(settings_from(env | {"DOUSE_REDIS__URL": url}))
    assert store.check() == ["cannot tell whether it persists or evicts: INFO is not allowed"]
    platform = Platform(store, **env)
    for community in ("news", "tv"):
        platform.post("old", THREAT, 0, community=community)
        platform.post(community, THREAT, 100, community=community)
    platform.rule("pardon", "tv", 101)
    assert [platform.points(101, community=name) for name in ("news", "tv")] == [4, 0]
    assert sorted(len(log.entries) for _, log in store.records()) == [1, 2]
    assert store.forget("ann") == 2 and not strikes(store)


def test_a_single_servers_records_open_in_a_cluster(cluster, own_redis):
    namespace = uuid.uuid4().hex
    single, clustered = (redis_store(server.url, namespace) for server in (own_redis, cluster))
    Platform(single).send(*insults(0))
    for key in single.client.scan_iter():
        clustered.client.restore(key, single.client.pttl(key), single.client.dump(key))
    verdicts = Platform(clustered).send(*insults(0), *insults(1))
    assert [v["author"]["points"] for v in verdicts] == [2] * 40 + [4] * 40


def test_a_record_is_followed_while_its_slot_moves(cluster):
    platform = Platform(store := redis_store(cluster.url))
    platform.post("a", INSULT)
    key = store._key(Author("ann"))
    slot, port = store.client.keyslot(key), store.client.get_node_from_key(key).port
    source, target, _ = primaries = sorted(cluster.primaries(), key=lambda n: n.port != port)
    source_id, target_id = (ask(node, "CLUSTER", "MYID") for node in (source, target))
    ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    keys = ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 100)
    ask(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
    assert platform.post("b", INSULT)["author"]["points"] == 4
    for node in (target, *primaries):
        ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target_id)
    assert [platform.post(id, INSULT)["author"]["points"] for id in "cd"] == [6, 8]


def test_a_cluster_under_a_single_servers_url_is_refused_at_start_up(cluster):
    for node in cluster.nodes:
        with pytest.raises(UserError, match=r"redis\+cluster://"):
            redis_store(node.url).check()


def test_a_node_that_is_down_is_passed_over(nodes):
    url = nodes.url.replace("://", f"://127.0.0.1:{free_port()},")
    assert Platform(redis_store(url)).post("a", INSULT)["author"]["points"] == 2


@pytest.mark.parametrize("url", ["redis+cluster://:hush@HOST", "redis+sentinel://:hush@HOST/name"])
def test_optional_redis_may_be_down_at_start_up(url):
    url = url.replace("HOST", f"127.0.0.1:{free_port()}")
    env = {"DOUSE_REDIS__URL": url, "DOUSE_REDIS__OPTIONAL": "true"}
    store = open_store(settings_from(env))
    assert Platform(store, **env).post("a", INSULT)["degraded"] == ["history"]
    with pytest.raises(HistoryUnavailable) as failure:
        store.check()
    assert "hush" not in str(failure.value)


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("redis+sentinel://127.0.0.1", "primary's name"),
        ("redis+sentinel://127.0.0.1/name/zero", "cannot be read"),
        ("redis+sentinel://127.0.0.1/name?ssl_ca_certs=ca.pem", "rediss://"),
        ("redis+cluster://127.0.0.1/1", "only database 0"),
        ("redis+cluster://127.0.0.1:port", "cannot be read"),
        ("redis+cluster://127.0.0.1,", "cannot be read"),
        ("redis+cluster://127.0.0.1?ssl_ca_certs=ca.pem", "rediss://"),
    ],
)
def test_a_bad_url_is_refused_before_any_connection(url, fault):
    with pytest.raises(UserError, match=fault):
        connect(settings_from({"DOUSE_REDIS__URL": url}))
