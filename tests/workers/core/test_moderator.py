from douse.workers.core.review.feed import Feed
from support.history import COMMITTED, redis_store
from support.scripted import SCRIPTED_WORKER, comment, scripted_moderator


def test_the_desk_publishes_to_kafka_only_once_a_worker_has_queued_comments(deployment):
    env = {name: deployment.env[name] for name in ("DOUSE_NAMESPACE", "DOUSE_REDIS__URL")}
    store = redis_store(env["DOUSE_REDIS__URL"], env["DOUSE_NAMESPACE"])
    deployment.env["DOUSE_DESK__ENABLED"] = env["DOUSE_DESK__ENABLED"] = "true"
    with scripted_moderator(store, **env) as moderator:
        feed = Feed(store.client, moderator.settings)
        moderator.apply_history(moderator.assess([comment(1, "threat=0.8")]), work=COMMITTED)
        assert feed.readers() == ["history"]
        deployment.start_worker(SCRIPTED_WORKER)
        deployment.produce([{"id": "2", "author_id": "bob", "text": "threat=0.8"}])
        deployment.read("results", 1)
        assert feed.readers() == ["history", "kafka"]
