import time

from hypothesis import given
from hypothesis import strategies as st

from douse.workers.stream.resets import CommitMetadata, Reset, TopicId, explain, find_reset


@given(st.none() | st.text() | st.sampled_from(["[]", "7", '{"reset": 1}', '{"topic_id": ["a"]}']))
def test_another_programs_metadata_says_nothing(text):
    assert CommitMetadata.parse(text) == CommitMetadata()


def test_only_a_new_id_in_the_same_cluster_is_a_recreated_topic():
    metadata = CommitMetadata(topic_id=TopicId("here", "old"))
    assert metadata.is_of_deleted_topic(TopicId("here", "new"))
    for present in (TopicId("here", "old"), TopicId("mirror", "new"), None):
        assert not metadata.is_of_deleted_topic(present)
    assert metadata.updated(None, None) == metadata


def test_losses_add_up_and_are_forgotten_after_a_week():
    metadata = CommitMetadata()
    for offset, start in [(0, 5), (7, 7), (10, 30)]:
        reset = find_reset(offset, start, recreated=False, past_end=False)
        metadata = CommitMetadata.parse(metadata.updated(None, reset).model_dump_json())
    assert explain([("a", metadata.reset)] * 2) == [
        "50 records of a were deleted before they were read"
    ]
    old = CommitMetadata(reset=Reset("deleted", 5, int(time.time()) - 8 * 86400))
    assert CommitMetadata.parse(old.model_dump_json()).reset is None
