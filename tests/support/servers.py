"""Real Apache Kafka and real redis-server, as child processes on free loopback ports."""

import subprocess
import uuid
from pathlib import Path

import redis

from .tools import accepts, free_port, wait_for

POM = Path(__file__).with_name("kafka-pom.xml")
JARS = Path(__file__).parents[2] / ".cache" / "kafka"


def fetch_kafka():
    fetched = JARS / "pom.xml"
    if not (fetched.exists() and fetched.read_bytes() == POM.read_bytes()):
        for old in JARS.glob("*.jar"):
            old.unlink()
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={JARS}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
        fetched.write_bytes(POM.read_bytes())


class Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.log = self.folder / "server.log"

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder)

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
    """One KRaft node. `listeners` maps more listeners' names to their security protocols."""

    def __init__(self, folder, listeners=None, config=None, format_options=()):
        super().__init__(folder)
        fetch_kafka()
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        ports = {name: free_port() for name in protocols} | {"PLAINTEXT": self.port}
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        urls = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": self.addresses["CONTROLLER"],
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 3000,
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
        storage = ["format", "--standalone", "-t", uuid.uuid4().hex[:21] + "A", "-c", file]
        subprocess.run(
            [*java, "kafka.tools.StorageTool", *storage, *format_options],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        self.command = [*java, "kafka.Kafka", file]
