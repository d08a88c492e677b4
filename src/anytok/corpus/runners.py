"""Runs units on this machine's cores or on Ray. Either way, results come back in the units' order."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from anytok.corpus.encoding import BlockEncoder, Encoded
from anytok.corpus.manifest import MANIFEST_NAME, Receipt
from anytok.corpus.reading.blocks import Block
from anytok.corpus.reading.plan import BLOCK_BYTES, Piece, Unit
from anytok.corpus.unit import BlockMap, Job, encode_unit
from anytok.errors import TokenizerError
from anytok.support.cores import available_cores, capped
from anytok.support.extras import require

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
Advance = Callable[[int], object]
Work = Callable[[Job, Unit, BlockMap], Receipt]

# Less than this is encoded before processes would have started.
_LEAST_FOR_PROCESSES = 1 << 19


def run_locally(
    work: Work, job: Job, units: list[Unit], advance: Advance, threads: int | None
) -> Generator[Receipt, None, None]:
    """A few units read and write at once, and all share one pool that parses and encodes their blocks.

    So even one compressed file, which cannot be divided, keeps several cores busy.
    """
    cores = capped(threads) if threads else available_cores()
    thread_safe = all(piece.source.is_thread_safe for unit in units for piece in unit.pieces)
    # Each open unit holds a window of rows, and one feeds several cores that render templates.
    most_open = cores // 4 if job.target.options.chat and work is encode_unit else max(2, cores // 2)
    open_units = max(1, min(len(units), most_open)) if thread_safe else 1
    blocks_ahead = max(4, 2 * cores // open_units)
    most_waiting = blocks_ahead * (2 if job.target.options.chat else 8)
    stopping, reporting = threading.Event(), threading.Lock()

    def map_blocks(blocks: Iterator[tuple[Piece, Block]]) -> Generator[tuple[Piece, Block, Encoded], None, None]:
        waiting: deque[tuple[Piece, Block, Future[Encoded]]] = deque()
        held = 0
        while not stopping.is_set():
            while held < blocks_ahead * BLOCK_BYTES and len(waiting) < most_waiting:
                if (following := next(blocks, None)) is None:
                    break
                waiting.append((*following, submit(following[1])))
                held += following[1].size
            if not waiting:
                return
            piece, block, encoded = waiting.popleft()
            held -= block.size
            yield piece, block, encoded.result()
            with reporting:
                advance(block.progress)
        raise CancelledError

    size = sum(unit.size for unit in units)
    with _encoders(job.encoder, cores, size) as submit, ThreadPoolExecutor(open_units, "anytok-unit") as pool:
        try:
            yield from pool.map(lambda unit: work(job, unit, map_blocks), units)
        except BrokenExecutor:
            raise TokenizerError(
                "a worker process was killed, perhaps for memory; run the same command to resume"
            ) from None
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _encoders(encoder: BlockEncoder, cores: int, size: int) -> Iterator[Callable[[Block], Future[Encoded]]]:
    """Text is encoded without the GIL, so threads serve. A chat template is Python, and needs processes."""
    can_have_children = not multiprocessing.current_process().daemon
    if not (encoder.options.chat and cores > 1 and size >= _LEAST_FOR_PROCESSES and can_have_children):
        with ThreadPoolExecutor(1 if encoder.options.chat else cores, "anytok") as threads:
            yield lambda block: threads.submit(encoder.encode, block)
        return
    # A fork shares the compiled tokenizer, and needs no guard in the caller's script.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(cores, context, _start_worker, (encoder,)) as processes:
        # This forks them all, before any thread of ours has started.
        processes.submit(int)
        yield lambda block: processes.submit(_encode_in_worker, block)


_worker_encoder: list[BlockEncoder] = []


def _start_worker(encoder: BlockEncoder) -> None:
    def end_with_parent() -> None:
        """A worker that outlived a killed run would keep the folder locked."""
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    _worker_encoder.append(encoder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _encode_in_worker(block: Block) -> Encoded:
    return _worker_encoder[0].encode(block)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Ray itself. A connection that the caller has made is used, and left open."""
    ray = require("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    # A RuntimeError says that the versions differ, or that this machine is no node of the cluster.
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split())[:400]
        raise TokenizerError(
            f"cannot reach Ray at {address} ({reason}); check the address with `ray status`"
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


def run_on_ray(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], address: str
) -> Generator[Result, None, None]:
    """`function(shared, item)` for each item, as a task on one core. Closing it cancels the tasks that are left."""
    with connected(address) as ray:
        tasks = deque[object]()
        try:
            stored, task = ray.put(shared), ray.remote(num_cpus=1)(function)
            tasks.extend(task.remote(stored, item) for item in items)
            while tasks:
                result = ray.get(tasks[0])
                tasks.popleft()
                yield result
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, TokenizerError | OSError):
                raise cause from None
            reason = str(error).strip().rpartition("\n")[2]
            raise TokenizerError(f"Ray gave up on a unit ({reason}); run the same command again") from error
        finally:
            # A task whose result has just come is left alone, as Ray may still be recording its end.
            if tasks and (running := ray.wait(list(tasks), num_returns=len(tasks), timeout=0, fetch_local=False)[1]):
                for pending in running:
                    ray.cancel(pending)
                # A folder stays locked until nothing writes to it.
                ray.wait(running, num_returns=len(running), timeout=30)


def run_on_cluster(
    work: Work, job: Job, units: list[Unit], advance: Advance, address: str
) -> Generator[Receipt, None, None]:
    with closing(run_on_ray(_work_on_node, (work, job), units, address)) as receipts:
        for unit, receipt in zip(units, receipts, strict=True):
            advance(unit.size)
            yield receipt


def _work_on_node(shared: tuple[Work, Job], unit: Unit) -> Receipt:
    work, job = shared
    if (folder := job.target.folder) and not folder.system.exists(folder.path_of(MANIFEST_NAME)):
        raise TokenizerError(
            f"a Ray worker cannot see {folder.label}; choose a store, or a folder that every node has mounted"
        )
    return work(job, unit, lambda blocks: ((piece, block, job.encoder.encode(block)) for piece, block in blocks))
