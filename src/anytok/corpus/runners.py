"""Runs units on this machine's cores or on Ray. Either way, receipts come back in the units' order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from threading import Event, Lock

from anytok.corpus.blocks import Block
from anytok.corpus.manifest import Receipt
from anytok.corpus.plan import BLOCK_BYTES, Unit
from anytok.corpus.records import Encoded
from anytok.corpus.unit import Job, run_unit
from anytok.errors import TokenizerError
from anytok.support.cores import available_cores
from anytok.support.extras import require

Advance = Callable[[int], object]


def run_locally(job: Job, units: list[Unit], advance: Advance, threads: int | None) -> Generator[Receipt, None, None]:
    """A few units read and write at once, and all share one pool that parses and encodes their blocks.

    So even one compressed file, which cannot be divided, keeps several cores busy.
    """
    cores = threads or available_cores()
    thread_safe = all(piece.source.is_thread_safe for unit in units for piece in unit.pieces)
    open_units = max(1, min(len(units), max(2, cores // 2))) if thread_safe else 1
    blocks_ahead = max(4, 2 * cores // open_units)
    stopping, reporting = Event(), Lock()

    def map_blocks(
        encode: Callable[[Block], Encoded], blocks: Iterator[Block]
    ) -> Generator[tuple[Block, Encoded], None, None]:
        waiting: deque[tuple[Block, Future[Encoded]]] = deque()
        held = 0
        while not stopping.is_set():
            while held < blocks_ahead * BLOCK_BYTES and len(waiting) < 8 * blocks_ahead:
                if (block := next(blocks, None)) is None:
                    break
                waiting.append((block, encoders.submit(encode, block)))
                held += block.size
            if not waiting:
                return
            block, encoded = waiting.popleft()
            held -= block.size
            yield block, encoded.result()
            with reporting:
                advance(block.progress)
        raise CancelledError

    with ThreadPoolExecutor(cores, "anytok") as encoders, ThreadPoolExecutor(open_units, "anytok-unit") as pool:
        try:
            yield from pool.map(lambda unit: run_unit(job, unit, map_blocks), units)
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def run_on_ray(job: Job, units: list[Unit], advance: Advance, address: str) -> Generator[Receipt, None, None]:
    """Each unit is a task on one core. A connection that the caller has made is used, and left open."""
    ray = require("ray", "ray")
    connects = not ray.is_initialized()
    if connects:
        try:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        # A RuntimeError says that the versions differ, or that this machine is no node of the cluster.
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            reason = " ".join(str(error).split())[:400]
            raise TokenizerError(
                f"cannot reach Ray at {address} ({reason}); check the address with `ray status`"
            ) from error
    tasks = deque[object]()
    try:
        shared, task = ray.put(job), ray.remote(num_cpus=1)(_run_task)
        tasks.extend(task.remote(shared, unit) for unit in units)
        for unit in units:
            receipt = ray.get(tasks[0])
            tasks.popleft()
            advance(unit.size)
            yield receipt
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, TokenizerError | OSError):
            raise cause from None
        raise TokenizerError(f"Ray gave up on a unit ({_last_line(error)}); run the same command to resume") from error
    finally:
        for pending in tasks:
            ray.cancel(pending)
        if tasks:
            # The folder stays locked until nothing writes to it.
            ray.wait(list(tasks), num_returns=len(tasks), timeout=30)
        if connects:
            ray.shutdown()


def _run_task(job: Job, unit: Unit) -> Receipt:
    if job.folder and not os.path.isdir(job.folder.work):
        raise TokenizerError(f"a Ray worker cannot see {job.folder.path}; choose a folder that every node has mounted")
    return run_unit(job, unit, lambda encode, blocks: ((block, encode(block)) for block in blocks))


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
