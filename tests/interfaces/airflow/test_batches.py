import pytest

from honspark.interfaces.airflow.tasks import MAX_BATCH_COUNT, batch_sites


@pytest.mark.parametrize(("sites", "size", "batches"), [(0, 100, 0), (10_000, 100, 100), (100_000, 1, 1021)])
def test_every_site_is_in_one_batch_and_airflow_can_map_them(sites, size, batches):
    names = [f"site{number}.example" for number in range(sites)]
    split = batch_sites(names, size)

    assert [site for batch in split for site in batch] == names
    assert len(split) == batches <= MAX_BATCH_COUNT


def test_the_sites_of_one_host_are_crawled_by_one_task():
    sites = ["a.example/x", "b.example", "a.example/y", "a.example"]

    assert batch_sites(sites, 1) == [["a.example/x", "a.example/y", "a.example"], ["b.example"]]
