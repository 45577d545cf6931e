from unittest.mock import Mock

import pytest
from kafka.errors import KafkaConnectionError, NodeNotReadyError

from douse.workers.stream import admin


def test_a_request_to_a_dead_broker_is_tried_again_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(admin, "_RETRY_SECONDS", 0)
    assert admin.retried(Mock(side_effect=[KafkaConnectionError, NodeNotReadyError, 7])) == 7
    with pytest.raises(KafkaConnectionError):
        admin.retried(Mock(side_effect=KafkaConnectionError))
