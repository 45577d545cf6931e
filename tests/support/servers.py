"""Real Apache Kafka and real redis-server, as child processes on free loopback ports."""

import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import redis
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from filelock import FileLock

from .tools import accepts, free_port, wait_for

POM = Path(__file__).with_name("kafka-pom.xml")
JARS = Path(__file__).parents[2] / ".cache" / "kafka"


@FileLock(JARS.with_suffix(".lock"))
def fetch_kafka():
    fetched = JARS / "pom.xml"
    if not (fetched.exists() and fetched.read_bytes() == POM.read_bytes()):
        for old in JARS.glob("*.jar"):
            old.unlink()
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={JARS}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
        fetched.write_bytes(POM.read_bytes())


def _new_cluster_id():
    return uuid.uuid4().hex[:21] + "A"


class Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.log = self.folder / "server.log"

    def start(self):
        self.launch()
        self.wait_until_up()

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder)

    def wait_until_up(self):
        def is_up():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            return accepts(self.port) and self.answers()

        wait_for(is_up, self.command[0])

    def answers(self):
        return True

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()


class RedisServer(Server):
    def __init__(self, folder, *options):
        super().__init__(folder)
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port)]
        self.command += ["--save", "", "--appendonly", "yes", *map(str, options)]

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.BusyLoadingError:
            return False
        except redis.AuthenticationError:
            return True


class KafkaServer(Server):
    """One KRaft node. `listeners` maps more listeners' names to their security protocols.

    A node of a cluster is given the cluster's id, and every node's controller port by node id.
    """

    def __init__(
        self, folder, listeners=None, config=None, format_options=(), cluster=None, node_id=1
    ):
        super().__init__(folder)
        fetch_kafka()
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        ports = {name: free_port() for name in protocols} | {"PLAINTEXT": self.port}
        cluster_id, controllers = cluster or (_new_cluster_id(), {1: ports["CONTROLLER"]})
        ports["CONTROLLER"] = controllers[node_id]
        voters = ",".join(f"{id}@127.0.0.1:{port}" for id, port in controllers.items())
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        urls = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        properties = {
            "process.roles": "broker,controller",
            "node.id": node_id,
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": voters,
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.backoff.ms": 500,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **(config or {}),
        }
        file = self.folder / "server.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        # The quick compiler alone: a test's broker does not live long enough to repay the other.
        java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*"]
        storage = ["format", "-t", cluster_id, "-c", file]
        subprocess.run(
            [*java, "kafka.tools.StorageTool", *storage, *format_options],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        self.command = [*java, "kafka.Kafka", file]


class KafkaCluster:
    """Three nodes. Each partition is on all three, and a write needs two."""

    def __init__(self, folder):
        cluster = _new_cluster_id(), {id: free_port() for id in (1, 2, 3)}
        config = {
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "broker.session.timeout.ms": 3000,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "leader.imbalance.check.interval.seconds": 5,
        }
        self.nodes = {
            id: KafkaServer(Path(folder, f"node{id}"), config=config, cluster=cluster, node_id=id)
            for id in cluster[1]
        }
        self.address = ",".join(node.address for node in self.nodes.values())

    def start(self):
        # None of them finishes starting until it has a quorum.
        for node in self.nodes.values():
            node.launch()
        self.wait_until_in_sync()

    def stop(self):
        for node in self.nodes.values():
            node.stop()

    def metadata(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0}).list_topics(None, 5)

    def leader(self, topic, partition):
        def elected():
            with suppress(KafkaException, KeyError):
                return self.nodes[self.metadata().topics[topic].partitions[partition].leader]

        return wait_for(elected, f"a leader of {topic}")

    def wait_until_in_sync(self):
        def is_in_sync():
            try:
                metadata = self.metadata()
            except KafkaException:
                return False
            partitions = [
                p for topic in metadata.topics.values() for p in topic.partitions.values()
            ]
            return len(metadata.brokers) == 3 and all(len(p.isrs) == 3 for p in partitions)

        for node in self.nodes.values():
            node.wait_until_up()
        wait_for(is_in_sync, "every replica to be in sync")

    __enter__, __exit__ = Server.__enter__, Server.__exit__
