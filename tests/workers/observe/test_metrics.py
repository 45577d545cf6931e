import numpy as np
from prometheus_client import CollectorRegistry, Histogram

from douse.workers.observe import metrics


def test_a_bulk_histogram_reads_as_a_plain_one_at_every_scrape(monkeypatch):
    monkeypatch.setattr(metrics, "REGISTRY", CollectorRegistry())
    chance, bounds = np.random.default_rng(0), (0.25, 0.5, 0.75)
    bulk = metrics.BulkHistogram("h", "", ["label"], bounds)
    plain = Histogram("h", "", ["label"], buckets=bounds, registry=None)

    def scrape(histogram):
        [family] = histogram.collect()
        samples = (s for s in family.samples if s.name != "h_created")
        return {(s.name, *sorted(s.labels.items())): s.value for s in samples}

    for _ in range(10):
        for rows in chance.choice([0, 1, 3, 150], 5):
            bulk.observe(values := chance.integers(0, 9, (rows, 2)) / 8, ("a", "b"))
            for (_, column), value in np.ndenumerate(values):
                plain.labels("ab"[column]).observe(value)
        assert scrape(bulk) == scrape(plain)
