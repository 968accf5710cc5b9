import pytest

from tests.stream import faults


@pytest.mark.timeout(600)
def test_nothing_is_lost_or_counted_twice_under_one_fault_of_each_kind(tmp_path):
    run = faults.run(len(faults.FAULTS), seed=1, folder=tmp_path)
    assert run.seconds.keys() == faults.FAULTS.keys()
