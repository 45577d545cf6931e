from .kafka_records import Outgoing as Output  # noqa: F401
