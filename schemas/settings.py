"""Every setting, with its default. `environment` reads them from DOUSE_* variables."""

import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from .verdict import Label

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_TEN_YEARS = 3650 * 86400
_EXTENSIONS = r"^[A-Za-z]+=[\w.:/-]+(,[A-Za-z]+=[\w.:/-]+)*$"


def _off_is_none(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() == "off" else value


def _in_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A bare number is refused: WINDOW=30 read as seconds would quietly turn escalation off.
    if not (match := re.fullmatch(r"([\d.]+) ?(ms|[smhdw])", value)):
        raise ValueError("needs a number and a unit, as in 500ms, 10s, 5m, 12h or 30d")
    return float(match[1]) * _SECONDS_IN[match[2]]


def _broker_list(value: str) -> str:
    brokers = [broker.strip() for broker in value.split(",")]
    for broker in brokers:
        match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d+))?", broker)
        if not match or int(match[1] or 0) > 65535:
            raise ValueError("needs HOST:PORT, or several with commas between")
    return ",".join(brokers)


def _network_list(value: str) -> str:
    return ",".join(str(ip_network(network.strip())) for network in value.split(","))


def _origin_list(value: str) -> str:
    """As a browser spells them in its Origin header."""
    origins = [origin.strip().lower().removesuffix("/") for origin in value.split(",")]
    if not all(re.fullmatch(r"[a-z][a-z-]*://[\w.:\[\]-]+", origin) for origin in origins):
        raise ValueError("needs origins such as https://forum.example, with commas between")
    return ",".join(re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", o) for o in origins)


def _class_labels(value: str) -> str:
    pairs = [[side.strip() for side in pair.split("=")] for pair in value.split(",")]
    if not all(len(pair) == 2 and pair[0] and pair[1] in get_args(Label) for pair in pairs):
        labels = ", ".join(get_args(Label))
        raise ValueError(f"needs CLASS=LABEL, or several with commas between. Labels: {labels}")
    return ",".join(map("=".join, pairs))


def _redis_url(url: SecretStr) -> SecretStr:
    if not re.match(r"(rediss?(\+sentinel|\+cluster)?|unix)://", url.get_secret_value()):
        raise ValueError(
            "needs a URL that starts with redis://, rediss://, unix://, redis+sentinel:// or "
            "redis+cluster://"
        )
    return url


def _registry_url(url: SecretStr) -> SecretStr:
    if not re.fullmatch(r"https?://[^\s,@]+(, *https?://[^\s,@]+)*", url.get_secret_value()):
        raise ValueError("needs an http:// or https:// URL, with no credentials in it")
    return url


Off = BeforeValidator(_off_is_none)
Duration = Annotated[float, Field(gt=0, le=_TEN_YEARS), BeforeValidator(_in_seconds)]
Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[Share | None, Off]
Points = Annotated[float, Field(ge=0)]
LevelPoints = Annotated[Annotated[float, Field(gt=0)] | None, Off]
Count = Annotated[int, Field(ge=1)]
Port = Annotated[int, Field(ge=0, le=65535)]
KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]


def _auto_or_limit(value: Any) -> Any:
    # A union would put its members' names into the error's location.
    if str(value).lower() == "auto":
        return "auto"
    return TypeAdapter(Annotated[Duration | None, Off]).validate_python(value)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Kafka(Section):
    brokers: Annotated[str, AfterValidator(_broker_list)] = "localhost:9092"
    group: KafkaName = "douse"
    start: Literal["earliest", "latest"] = "earliest"
    partitions: Count = 6
    replication: Count | None = None
    session_timeout: Duration = 15.0
    max_batch: Count = 4000
    version: Annotated[str, Field(pattern=r"^[2-9]\.\d$")] | None = None
    tls: bool = False
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    sasl_mechanism: (
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] | None
    ) = None
    username: str | None = None
    password: SecretStr | None = None
    token_url: Annotated[str, Field(pattern=r"^https?://[^\s@]+$")] | None = None
    scope: str | None = None
    sasl_extensions: Annotated[str, Field(pattern=_EXTENSIONS)] | None = None
    aws_region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        sasl = (self.sasl_mechanism, self.username, self.password)
        if (self.sasl_mechanism == "AWS_MSK_IAM") != bool(self.aws_region):
            raise ValueError("SASL_MECHANISM=AWS_MSK_IAM and AWS_REGION go together")
        if any(sasl) and not all(sasl) and not self.aws_region:
            raise ValueError("SASL_MECHANISM, USERNAME and PASSWORD go together")
        if (self.sasl_mechanism == "OAUTHBEARER") != bool(self.token_url):
            raise ValueError("SASL_MECHANISM=OAUTHBEARER and TOKEN_URL go together")
        if self.key_file and not self.cert_file:
            raise ValueError("KEY_FILE needs CERT_FILE")
        return self


class Topics(Section):
    comments: KafkaName = "comments"
    decisions: KafkaName = "comments.decisions"
    results: KafkaName = "comments.results"
    escalations: KafkaName = "comments.escalations"
    dead: KafkaName = "comments.dead"

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        if len({topic for _, topic in self}) < len(Topics.model_fields):
            raise ValueError("each topic needs a name of its own")
        return self


class Redis(Section):
    url: Annotated[SecretStr, AfterValidator(_redis_url)] = SecretStr("redis://localhost:6379/0")
    timeout: Duration = 3.0
    optional: bool = False
    replicas: Annotated[int, Field(ge=0)] | None = None


class Registry(Section):
    """A schema registry with Confluent's API."""

    url: Annotated[SecretStr, AfterValidator(_registry_url)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("USERNAME and PASSWORD go together")
        return self


class Fields(Section):
    """Where a comment's fields are in a message, if not under their own names."""

    id: str | None = None
    text: str | None = None
    author_id: str | None = None
    community: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    author_tags: str | None = None
    author_created_at: str | None = None

    @property
    def paths(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)


class Thresholds(Section):
    """Overrides. An absent label keeps the threshold it would have had; None turns it off."""

    review: dict[Label, Threshold] = {}
    block: dict[Label, Threshold] = {}


class LabelPoints(Section):
    toxic: Points = 1.0
    severe_toxic: Points = 3.0
    obscene: Points = 1.0
    threat: Points = 4.0
    insult: Points = 2.0
    identity_hate: Points = 4.0
    attack: Points = 2.0


class Escalating(Section):
    window: Duration = 30 * 86400.0
    scope: Literal["platform", "community"] = "platform"
    points: LabelPoints = LabelPoints()
    review_weight: Share = 0.0
    warn: LevelPoints = 3.0
    hold: LevelPoints = 8.0
    suspend: LevelPoints = 16.0

    @model_validator(mode="after")
    def _levels_rise(self) -> Self:
        levels = [points for points in (self.warn, self.hold, self.suspend) if points]
        if levels != sorted(levels):
            raise ValueError(
                f"WARN ({self.warn}), HOLD ({self.hold}) and SUSPEND ({self.suspend}) must rise"
            )
        return self


class Fallback(Section):
    deadline: Duration = 5.0
    cooldown: Duration = 30.0
    shed_after: Annotated[float | Literal["auto"] | None, BeforeValidator(_auto_or_limit)] = "auto"


class Output(Section):
    text: bool = False
    spans: bool = False


class Dead(Section):
    max_share: Threshold = 0.9
    retention: Duration = 14 * 86400.0


class Metrics(Section):
    host: str = "127.0.0.1"
    port: Annotated[Port | None, Off] = None


class Http(Section):
    host: str = "127.0.0.1"
    port: Port = 8080
    api_key: SecretStr | None = None
    origins: Annotated[str, AfterValidator(_origin_list)] | None = None
    drop_unsupported_attributes: bool = False
    feedback_file: Path | None = None
    queue: Count = 20_000
    timeout: Duration = 10.0
    # Longer than the 60 s for which load balancers keep a connection, so that they close it first.
    idle_timeout: Duration = 75.0


class Desk(Section):
    enabled: bool = False
    retention: Duration = 30 * 86400.0
    capacity: Count = 100_000
    proxy_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    proxy_addresses: Annotated[str, AfterValidator(_network_list)] | None = None

    @model_validator(mode="after")
    def _proxy_is_named(self) -> Self:
        if bool(self.proxy_header) != bool(self.proxy_addresses):
            raise ValueError("PROXY_HEADER and PROXY_ADDRESSES go together")
        return self


class Log(Section):
    level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).lower())
    ] = "info"
    format: Literal["auto", "json", "text"] = "auto"


class Settings(Thresholds):
    model: str = "default"
    model_labels: Annotated[str, AfterValidator(_class_labels)] | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    threads: Count = 1
    namespace: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$", max_length=40)] = ""
    html: bool = False
    unread_language: Literal["review", "off"] = "review"
    rules: Path | None = None
    communities: dict[str, Thresholds] = {}
    kafka: Kafka = Kafka()
    topics: Topics = Topics()
    redis: Redis = Redis()
    registry: Registry = Registry()
    fields: Fields = Fields()
    escalation: Escalating = Escalating()
    fallback: Fallback = Fallback()
    output: Output = Output()
    dead: Dead = Dead()
    metrics: Metrics = Metrics()
    http: Http = Http()
    desk: Desk = Desk()
    log: Log = Log()

    @field_validator("desk")
    @classmethod
    def _desk_waits_for_redis(cls, desk: Desk, info: ValidationInfo) -> Desk:
        if desk.enabled and info.data.get("redis", Redis()).optional:
            raise ValueError("the queue would lose comments under DOUSE_REDIS__OPTIONAL: unset it")
        return desk

    @property
    def model_classes(self) -> dict[str, str]:
        """The label of each class that `model_labels` names."""
        return dict(pair.split("=") for pair in (self.model_labels or "").split(",") if pair)

    def namespaced(self, name: str) -> str:
        return f"{self.namespace}.{name}" if self.namespace else name

    @property
    def group(self) -> str:
        return self.namespaced(self.kafka.group)

    @property
    def topic_names(self) -> Topics:
        """The topics in use: a namespace shares the inputs, and has outputs of its own."""
        outputs = ("results", "escalations", "dead")
        return self.topics.model_copy(
            update={role: self.namespaced(getattr(self.topics, role)) for role in outputs}
        )
