"""Real Redis nodes under Sentinel or in a cluster, on free loopback ports.

Each is a context manager with a `url` for DOUSE_REDIS__URL, and `fail_over()`.
"""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import redis

from .servers import RedisServer
from .tools import free_port, wait_for

_QUICK_SYNC = ("--repl-diskless-sync-delay", 0, "--repl-ping-replica-period", 1)


def ask(node, *command):
    with redis.Redis("127.0.0.1", node.port, socket_timeout=30, decode_responses=True) as client:
        return client.execute_command(*command)


def _is_running(node):
    return node.process.poll() is None


class _Nodes:
    """`nodes` hold the data."""

    def __enter__(self):
        with ExitStack() as stack:
            self._start(stack)
            self.wait_until_whole()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def primaries(self):
        running = filter(_is_running, self.nodes)
        return [node for node in running if ask(node, "INFO")["role"] == "master"]

    def replicas_of(self, primary):
        running = filter(_is_running, self.nodes)
        return [node for node in running if ask(node, "INFO").get("master_port") == primary.port]

    def kill_primary(self, index=0):
        """Returns the killed node, once a replica has taken its place."""
        primary = self.primaries()[index % self.shards]
        primary.stop()
        self.wait_for_promotion()
        return primary

    def wait_for_promotion(self):
        wait_for(lambda: len(self.primaries()) == self.shards, "a replica's promotion")

    def rejoin(self, node):
        node.start()
        self.wait_until_whole()

    def fail_over(self, index=0):
        """Kills a primary, and brings it back as a replica of its successor."""
        self.rejoin(self.kill_primary(index))

    def wait_until_whole(self):
        def is_whole():
            links = [ask(node, "INFO").get("master_link_status") for node in self.nodes]
            return links.count("up") == len(self.nodes) - self.shards and self._is_known()

        wait_for(is_whole, "every replica to be in step")


class RedisCluster(_Nodes):
    def __init__(self, folder, shards=3, replicas=1, node_timeout_ms=2000):
        self.shards, self._replicas = shards, replicas
        options = ("--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms)
        options += ("--cluster-replica-validity-factor", 0, *_QUICK_SYNC)
        self.nodes = [
            RedisServer(Path(folder) / f"node{number}", *options, "--cluster-port", free_port())
            for number in range(shards * (1 + replicas))
        ]
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{n.port}" for n in self.nodes)

    def _start(self, stack):
        addresses = [f"127.0.0.1:{stack.enter_context(node).port}" for node in self.nodes]
        options = ["--cluster-replicas", str(self._replicas), "--cluster-yes"]
        create = ["redis-cli", "--cluster", "create", *addresses, *options]
        subprocess.run(create, check=True, capture_output=True, timeout=120)

    def _is_known(self):
        def is_settled(node):
            peers = ask(node, "CLUSTER NODES").values()
            flags = " ".join(peer["flags"] for peer in peers)
            replicas = len(self.nodes) - self.shards
            is_ok = ask(node, "CLUSTER INFO")["cluster_state"] == "ok"
            return is_ok and flags.count("slave") == replicas and "fail" not in flags

        return all(map(is_settled, self.nodes))


class RedisSentinel(_Nodes):
    """A primary and its replicas, watched by one sentinel."""

    shards = 1

    def __init__(self, folder, replicas=1, down_after_ms=2000, password="sentinel-secret"):
        primary = RedisServer(Path(folder) / "node0", *_QUICK_SYNC)
        follow = ("--replicaof", "127.0.0.1", primary.port, *_QUICK_SYNC)
        others = [RedisServer(Path(folder) / f"node{n + 1}", *follow) for n in range(replicas)]
        self.nodes = [primary, *others]
        self._password = password
        self._sentinel = sentinel = RedisServer(Path(folder) / "sentinel")
        config = sentinel.folder / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {sentinel.port}\nrequirepass {password}\n"
            f"sentinel monitor records 127.0.0.1 {primary.port} 1\n"
            f"sentinel down-after-milliseconds records {down_after_ms}\n"
            "sentinel failover-timeout records 5000\n"
        )
        sentinel.command = ["redis-server", config, "--sentinel"]
        hosts = f"127.0.0.1:{sentinel.port}"
        self.url = f"redis+sentinel://{hosts}/records?sentinel_password={password}"

    def _start(self, stack):
        for node in self.nodes:
            stack.enter_context(node)
        # A sentinel asks for the replicas at once, and then only every ten seconds.
        replicas = len(self.nodes) - 1
        wait_for(lambda: ask(self.nodes[0], "INFO")["connected_slaves"] == replicas, "replicas")
        stack.enter_context(self._sentinel)

    def rejoin(self, node):
        # The sentinel would do this too, but only after several seconds.
        [primary] = self.primaries()
        if "--replicaof" in node.command:
            start = node.command.index("--replicaof")
            del node.command[start : start + 3]
        node.command += ["--replicaof", "127.0.0.1", str(primary.port)]
        super().rejoin(node)

    def _is_known(self):
        with redis.Redis("127.0.0.1", self._sentinel.port, password=self._password) as client:
            replicas = client.sentinel_slaves("records")
        ready = [r for r in replicas if r["flags"] == "slave" and r["master-link-status"] == "ok"]
        return len(ready) == len(self.nodes) - 1
