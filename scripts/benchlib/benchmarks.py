# SPDX-License-Identifier: GPL-2.0-only
"""The benchmarks by name, and the baselines that each compares kjob with."""

from collections.abc import Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple


class Baseline(NamedTuple):
    """A set of executors. kjob is compared with the fastest of them."""

    executors: Sequence[str]
    kjob_case: str | None = None  # default: every case that one of the executors ran
    case: str | None = None  # default: the same case as kjob


class Table(Enum):
    """The table of the report that lists a benchmark."""

    SPEED = auto()
    SCALING = auto()  # every case runs at two sizes
    DEDICATED = auto()


class Guest(StrEnum):
    """A guest configuration that runs benchmarks."""

    TIMED = auto()
    ICOUNT = auto()  # a nanosecond is one instruction
    METERED = auto()  # a build with KJOB_METER


class Benchmark(NamedTuple):
    table: Table
    baselines: Sequence[Baseline] = ()
    metric: str = "wall_ns"  # the sample field that is compared
    reports_total: bool = False  # report the time of the whole run, not the time per job
    guests: Sequence[Guest] = (Guest.TIMED, Guest.ICOUNT)


class Target(NamedTuple):
    """A row of the "Overload and tasks" table."""

    title: str
    benchmark: str
    case: str
    baseline: str


KJOB = "kjob"
PERCPU, UNBOUND, KTHREAD = "per-CPU workqueue", "unbound workqueue", "kthread_worker"
WORKQUEUES = [PERCPU, UNBOUND]
EXECUTORS = [PERCPU, UNBOUND, KTHREAD]
# These commands do different work from kjobctl, so the chart omits them.
REFERENCE_COMMANDS = ["tsort", "no --json", "cat /proc/PID/status"]
LATENCY, AFFINITY, CONTENTION, SCALE = "latency", "affinity", "contention", "scale"
TRYLOCK = "failed down_trylock"
TIMED_ONLY = [Guest.TIMED]
WINDOW_SIZE = 256  # BENCH_WINDOW_SIZE

BENCHMARKS = {
    "throughput": Benchmark(Table.SPEED, [Baseline([executor]) for executor in EXECUTORS]),
    "batch": Benchmark(Table.SPEED, [Baseline([KTHREAD])]),
    "short-jobs": Benchmark(Table.SPEED, [Baseline(EXECUTORS)]),
    "long-jobs": Benchmark(Table.SPEED, [Baseline(["serial"])]),
    "round-trip": Benchmark(Table.SPEED, [Baseline(EXECUTORS)]),
    "ioctl": Benchmark(Table.SPEED, [Baseline(["io-wq"])]),
    "backpressure": Benchmark(Table.SPEED, [Baseline(WORKQUEUES)]),
    "fork-join": Benchmark(Table.SPEED, [Baseline(WORKQUEUES)]),
    "chain": Benchmark(Table.SPEED, [Baseline(WORKQUEUES)]),
    "blocking": Benchmark(Table.SPEED, [Baseline([UNBOUND])], reports_total=True),
    "delay": Benchmark(Table.SPEED, [Baseline(WORKQUEUES)], reports_total=True),
    "isolation": Benchmark(Table.SPEED, [Baseline([KJOB], kjob_case, case="alone")
                                         for kjob_case in ("fixed sleeps", "random sleeps")],
                           metric="p99_ns", guests=TIMED_ONLY),
    "hash": Benchmark(Table.SPEED, [Baseline(["xargs sha256sum"])], reports_total=True,
                      guests=TIMED_ONLY),
    "overload": Benchmark(Table.SCALING, [Baseline([TRYLOCK, PERCPU])]),
    "backlog": Benchmark(Table.SCALING, [Baseline(EXECUTORS)]),
    "tasks": Benchmark(Table.SCALING, [Baseline(WORKQUEUES)]),
    "pools": Benchmark(Table.SCALING, [Baseline([PERCPU]), Baseline([KTHREAD])]),
    "hash-sizes": Benchmark(Table.SCALING, [Baseline(["xargs sha256sum"])], guests=TIMED_ONLY),
    "kjobctl": Benchmark(Table.SCALING, [Baseline(REFERENCE_COMMANDS)]),
    LATENCY: Benchmark(Table.DEDICATED, guests=TIMED_ONLY),
    AFFINITY: Benchmark(Table.DEDICATED, [Baseline(WORKQUEUES)], guests=TIMED_ONLY),
    CONTENTION: Benchmark(Table.DEDICATED, guests=[Guest.METERED]),
    SCALE: Benchmark(Table.DEDICATED, guests=[Guest.ICOUNT]),
}

TARGETS_ALIAS = "overload-and-tasks"  # selects the cases of TARGETS
CHAIN = Target("chain, built and run", "chain", "build and run", PERCPU)
JOB_FILE_CHAIN = Target("a job-file chain, per link", "kjobctl", "lines of a job file",
                        "kernel API chain")
TARGETS = [
    *(Target(f"full pool, {policy}", "overload", policy, TRYLOCK)
      for policy in ("abort", "discard", "caller-runs", "discard-oldest")),
    Target("full pool, block, every CPU submits", "overload", "block", PERCPU),
    Target("cancel a queued job", "backlog", "cancel", KTHREAD),
    Target("three priorities, mixed", "backlog", "three priorities", KTHREAD),
    Target("empty tasks in a scope", "tasks", "scope", PERCPU),
    Target("in a sequence", "tasks", "sequence", PERCPU),
    Target("behind a semaphore", "tasks", "semaphore", PERCPU),
    CHAIN,
    Target("scattered delays, armed and cancelled", "tasks", "cancelled delays", PERCPU),
    JOB_FILE_CHAIN,
]
