"""Runs jobs and their tasks on this process's threads, and gives the results in order.

Every job has a slot in one list, in the order of the results, and each thread takes the earliest slot
that it can. The consumer of the results works too whenever the next one is not ready, so a
small job needs no other thread, and a large one needs no more threads than there are cores.

Only one thread at a time can unpack an archive, so the others must work on later ones, gigabytes of text
ahead. The results of such serial jobs are therefore limited by their size alone, and not by their number.
"""

import _thread

from dejafind._native import cancel_on
from dejafind.blocks import defaults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from dejafind.blocks.block import Block
    from dejafind.blocks.jobs import Job, Reading

_NEW, _BUSY, _READ, _DONE = range(4)  # the states of a slot
_CONSUMER, _WORKER, _READER = range(3)  # the roles of a thread


class _Slot:
    """One job, and then its block and its result."""

    block: "Block | None" = None
    result: "Any" = None
    failure: BaseException | None = None
    state = _NEW
    weight = 0
    dropped = False  # its result will not be consumed

    def __init__(self, job: "Job") -> None:
        self.job: Job | None = job
        self.source = job.source
        self.is_serial = job.is_serial


class Scheduler:
    """One run on up to `count` threads, the consumer's among them, and perhaps one more that only reads.

    A count of 0 is one for each core. They are counted only once there is work for a second thread.
    """

    def __init__(
        self, reading: "Reading", task: "Callable[[Block], Any]", weigh: "Callable[[Any], int]", count: int
    ) -> None:
        self._reading = reading
        self._task = task
        self._weigh = weigh
        self._count = min(count, 16 * defaults.MOST_THREADS)
        self._most_ahead = max(self._count, 1) * defaults.RESULTS_AHEAD_PER_THREAD
        self._workers = 1
        self._has_reader = False
        self._lock = _thread.allocate_lock()  # guards all that follows
        self._slots: list[_Slot] = []
        self._wakeups: list[_thread.LockType] = []
        self._new = self._unscanned = self._done = self._serial_done = self._weight = self._begun = 0

    def results(self, jobs: "Iterator[Job]") -> "Iterator[tuple[Block, Any]]":
        """Each block with its result, in order. Closing the generator makes the other threads end."""
        slots, more_jobs, inputs_failure = self._slots, True, None
        cancellation, wake = self._reading.cancellation, self._wake
        cancellation.waiters.append(wake)
        try:
            while slots or more_jobs:
                slot = wakeup = None
                with self._lock:
                    head = self._pop_head()
                    has_room = len(slots) - self._serial_done < 2 * self._most_ahead
                    wants_job = more_jobs and self._new < 2 * self._workers - 1 and has_room
                    if not head and not wants_job and slots:
                        slot = self._claim(_CONSUMER)
                        wakeup = None if slot else self._new_wakeup()
                if head:
                    cancellation.check()
                    if head.failure:
                        raise head.failure
                    if head.block:
                        if head.source and head.block.last:
                            head.source.cancel()  # drop any pieces that follow a failed one
                        yield head.block, head.result
                elif slot:
                    self._work(slot, _CONSUMER)
                elif wakeup:
                    cancellation.check()
                    wakeup.acquire()
                elif more_jobs:
                    try:
                        more_jobs = self._add(next(jobs, None))
                    except Exception as error:  # raised in its turn, after the results before it
                        more_jobs, inputs_failure = False, error
            if inputs_failure:
                raise inputs_failure
        finally:
            with self._lock:
                self._reading.has_ended = True
                for left in slots:
                    left.dropped = True
                slots.clear()
            self._reading.end()
            cancellation.waiters.remove(wake)

    def _add(self, job: "Job | None") -> bool:
        if job:
            with self._lock:
                self._insert(len(self._slots), job)
        return job is not None

    def _add_after(self, slot: _Slot, jobs: "Sequence[Job]") -> None:
        with self._lock:
            for job in () if slot.dropped else reversed(jobs):
                self._insert(self._slots.index(slot) + 1, job)

    def _serve(self, role: int) -> None:
        cancel_on(self._reading.cancellation.flag)
        while True:
            with self._lock:
                if self._reading.has_ended:
                    return
                slot = self._claim(role)
                wakeup = None if slot else self._new_wakeup()
            if slot:
                self._work(slot, role)
            elif wakeup:
                wakeup.acquire()

    def _work(self, slot: _Slot, role: int) -> None:
        """Read the slot's block unless it has been read. Then run the task, unless we are the reader."""
        state, weight = _DONE, 0
        try:
            if job := slot.job:
                slot.block, following = job.read()
                slot.job = None
                if following:
                    self._add_after(slot, following)
            if slot.block and role == _READER:
                state = _READ
            elif (block := slot.block) and not slot.dropped:
                slot.result = self._task(block)
                weight = self._weigh(slot.result)
                if block.kept:
                    weight += block.size()
                else:
                    block.release()
                if job and (following := job.jobs_instead()):
                    slot.block = slot.result = None
                    self._add_after(slot, following)
        except BaseException as error:
            if role == _CONSUMER and not isinstance(error, Exception):
                raise  # Ctrl-C is raised at once, not after the earlier results
            slot.failure = error
        with self._lock:
            if not slot.dropped:
                slot.state, slot.weight = state, weight
                self._count_slot(slot, 1)
            self._wake()

    # The rest is called with the lock held.

    def _settle_count(self) -> None:
        if not self._count:
            from dejafind.system import processors

            self._count = min(processors.count(), defaults.MOST_THREADS)
            self._most_ahead *= self._count

    def _count_slot(self, slot: _Slot, change: int) -> None:
        if slot.state == _DONE and slot.is_serial:
            self._serial_done += change
            self._weight += change * (slot.weight + defaults.SERIAL_RESULT_BYTES)
        elif slot.state == _DONE:
            self._done += change
            self._weight += change * slot.weight
        elif slot.state == _NEW:
            self._new += change
        elif slot.state == _READ:
            self._unscanned += change

    def _insert(self, position: int, job: "Job") -> None:
        self._slots.insert(position, _Slot(job))
        self._new += 1
        if job.for_reader and not self._has_reader:
            self._settle_count()
            self._has_reader = self._start(_READER)
        self._wake()

    def _pop_head(self) -> _Slot | None:
        """The first slot, if it is done. Pieces of a cancelled source are dropped in any state."""
        while self._slots:
            head = self._slots[0]
            head.dropped = bool(head.source and head.source.is_cancelled)
            if head.state != _DONE and not head.dropped:
                break
            del self._slots[0]
            self._count_slot(head, -1)
            if head.state == _BUSY:  # its thread may be waiting for input
                self._reading.cancellation.wake()
            self._wake()
            if not head.dropped:
                return head
        return None

    def _claim(self, role: int) -> _Slot | None:
        """Begin the earliest slot that a thread in this role may work on, if there is one."""
        is_full = self._done >= self._most_ahead or self._weight >= defaults.BYTES_AHEAD
        if role == _READER:
            is_full |= self._unscanned >= self._count + defaults.BLOCKS_READ_AHEAD
        for position, slot in enumerate(self._slots):
            if position and is_full:  # the first slot always runs, since all else waits for it
                break
            if (
                role == _READER and position > self._most_ahead // 4
            ):  # it may fill the page cache, not buffers
                break
            if slot.state == _READ and role != _READER:
                return self._begin(slot, position)
            job = slot.job
            if slot.state != _NEW or not job or (job.for_reader and self._has_reader) != (role == _READER):
                continue
            if position and (job.in_turn or (job.may_wait and not self._may_wait(slot, role))):
                continue
            if job.for_consumer and role != _CONSUMER:
                continue
            if not (slot.source and slot.source.is_cancelled):
                return self._begin(slot, position)
        return None

    def _may_wait(self, slot: _Slot, role: int) -> bool:
        """Whether a thread can wait for a later slot's input without holding up earlier results."""
        return role == _WORKER or (role == _READER and slot.source is self._slots[0].source)

    def _begin(self, slot: _Slot, position: int) -> _Slot:
        """Mark the slot busy, and start another thread if there is work for one."""
        self._count_slot(slot, -1)
        slot.state = _BUSY
        if rest := slot.job and slot.job.split():
            self._insert(position + 1, rest)
        self._begun += 1
        if rest or self._begun > defaults.BLOCKS_INLINE:
            self._settle_count()
            if self._workers < self._count:
                self._workers = self._workers + 1 if self._start(_WORKER) else self._count
        return slot

    def _start(self, role: int) -> bool:
        try:
            if self._reading.is_pool_shared:
                self._reading.buffers.start_thread(lambda: self._serve(role))
            else:
                _thread.start_new_thread(self._serve, (role,))
        except RuntimeError:  # over the limit on threads: the existing ones do the work
            return False
        return True

    def _new_wakeup(self) -> _thread.LockType:
        """A lock for an idle thread to wait on. `_wake` releases it when anything changes."""
        wakeup = _thread.allocate_lock()
        wakeup.acquire()
        self._wakeups.append(wakeup)
        return wakeup

    def _wake(self) -> None:
        """A cancellation calls this without the lock, so that a signal handler may cancel."""
        try:
            while self._wakeups:
                self._wakeups.pop().release()
        except IndexError:
            pass
