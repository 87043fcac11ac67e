import asyncio
import threading

import pytest
import torch

from suc_torch.errors import InputError
from suc_torch.serving import lanes
from suc_torch.serving.lanes import BusyError, Lane
from suc_torch.serving.threads import Threads


def batches_of(costs, batch_cost):
    batches = []

    async def run():
        lane = Lane(lambda items: batches.append(items) or items, Threads(), 100, batch_cost)
        assert await asyncio.gather(*(lane.answer(cost, cost, 0) for cost in costs)) == costs

    asyncio.run(run())
    return batches


def test_cheap_jobs_go_first_and_in_batches_of_their_like():
    assert batches_of([6, 6, 1, 6, 2, 6], batch_cost=20) == [[1, 2], [6, 6, 6], [6]]
    assert list(map(len, batches_of([1] * 20, batch_cost=100))) == [16, 4]


def test_a_stream_of_cheap_jobs_does_not_starve_a_costly_one():
    done = []

    async def run():
        lane = Lane(lambda items: done.extend(items) or items, Threads(), 100)

        async def keep_asking():
            for _ in range(50):
                await lane.answer("cheap", 1, 0)

        await asyncio.gather(lane.answer("costly", 10, 0), *(keep_asking() for _ in range(4)))

    asyncio.run(run())
    # Each of the four has had about as much of the thread as the costly one needs.
    assert 20 <= done.index("costly") <= 50


@pytest.mark.parametrize(("places", "size"), [(2, 0), (100, lanes.MAX_WAITING_BYTES // 2)])
def test_a_full_lane_refuses_and_then_recovers(places, size):
    async def run():
        lane = Lane(list, Threads(), places)
        jobs = (lane.answer(number, 1, size) for number in range(3))
        *answers, refusal = await asyncio.gather(*jobs, return_exceptions=True)
        assert answers == [0, 1]
        assert isinstance(refusal, BusyError)
        assert await lane.answer(3, 1, size) == 3

    asyncio.run(run())


def test_faults_reach_only_their_own_jobs_and_the_lane_goes_on():
    def work(items):
        if "bad" in items:
            raise InputError("bad input")
        return [1 / item for item in items]

    async def run():
        lane = Lane(work, Threads(), 100, batch_cost=10)
        with pytest.raises(ZeroDivisionError):
            await lane.answer(0, 1, 0)
        fault, answer = await asyncio.gather(lane.answer("bad", 1, 0), lane.answer(2, 1, 0))
        assert (str(fault), answer) == ("bad input", 0.5)

    asyncio.run(run())


def test_a_passing_thread_has_all_the_cores_and_ends():
    cores, release = torch.get_num_threads(), threading.Event()
    threads = Threads()
    lasting = threads.start(lambda: release.wait(30) and threading.current_thread())
    torch.set_num_threads(cores + 1)
    try:
        passing, count = threads.start(
            lambda: (threading.current_thread(), torch.get_num_threads())
        ).result()
    finally:
        torch.set_num_threads(cores)
        release.set()
    passing.join(30)
    assert count == cores
    assert not passing.is_alive()
    assert lasting.result().is_alive()
