import shutil
from concurrent.futures import ThreadPoolExecutor

from honspark.storage.locks import try_lock, wait_for_lock


def test_a_lock_has_one_holder(tmp_path):
    path = tmp_path / "new/.lock"
    with try_lock(path) as first, try_lock(path) as second:
        assert (first, second) == (True, False)
        shutil.rmtree(path.parent)
    with try_lock(path) as third:
        assert third


def test_a_waiter_logs_and_blocks_until_release(tmp_path, caplog):
    def acquire_lock():
        with wait_for_lock(tmp_path / ".lock", "Waiting."):
            return True

    with ThreadPoolExecutor(1) as pool:
        with try_lock(tmp_path / ".lock"):
            waiter = pool.submit(acquire_lock)
            while not (caplog.messages or waiter.done()):
                pass
            assert not waiter.done()
        assert (waiter.result(), caplog.messages) == (True, ["Waiting."])
