"""The largest tables, and how time and memory grow from the usual size to ten times it.

Each job runs in a new process. Its memory is the process's peak less what it held at the start,
once the user's table was made, so it includes any loading and compiling. Linux only.
Name cliffs, rows, growth or largest to run those parts alone. The first two stay in this process.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.benchmarks.timing import cpu_seconds, report, seconds
from tests.tables import direct, real_valued, zero_one

TABLES = {"zero-one": zero_one, "real": real_valued}
USUAL = (1000, 20)
LARGER = {"rows": (10_000, 20), "predictors": (1000, 200)}


def gigabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6


def measured(job):
    """The job's result, its seconds, and the gigabytes that it added at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    held, start = gigabytes("VmRSS"), time.perf_counter()
    result = job()
    return result, time.perf_counter() - start, gigabytes("VmHWM") - held


def whole_job(kind, shape):
    """What the command does: draw, check and print."""
    repr(direct(zero_one(50, 3)).check())
    losses = TABLES[kind](*shape)

    def job():
        result = direct(losses, method="auto")
        return result.check().passed, repr(result)

    (passed, _), elapsed, memory = measured(job)
    return passed, elapsed, memory - 4 * losses.nbytes / 1e9


def steps(kind, shape):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        direct(zero_one(50, 3)).export(page)
        losses = TABLES[kind](*shape)
        result, *drawing = measured(lambda: direct(losses))
        later = {
            "summary": result.summary,
            "check": result.check,
            "report": lambda: result.export(page),
        }
        return {"draws": drawing} | {name: measured(job)[1:] for name, job in later.items()}


def in_new_process(job, *words):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, words)


def growth():
    for kind in TABLES:
        usual = in_new_process(steps, kind, USUAL)
        for what, shape in LARGER.items():
            for step, (elapsed, memory) in in_new_process(steps, kind, shape).items():
                was, held = usual[step]
                detail = (
                    f"[{was:.2g} to {elapsed:.2g} s; {1e3 * held:.0f} to {1e3 * memory:.0f} MB]"
                )
                report(
                    f"{kind}, 10 times the {what}, {step}: time grows", elapsed / was, detail=detail
                )


def largest():
    for kind in TABLES:
        for shape in [(1_000_000, 20), (1000, 2000)]:
            passed, elapsed, excess = in_new_process(whole_job, kind, shape)
            title = "{:,} x {:,} {}: GB beyond four times the table".format(*shape, kind)
            report(title, excess, at_most=1, detail=f"[{elapsed:.0f} s; check passed: {passed}]")


def cliffs():
    """The default method on ever longer tables. The first run of each pays for any compiling."""

    def answer(losses):
        return direct(losses, method="auto")

    def checked(losses):
        return repr(result := answer(losses)), result.check()

    for kind, predictors in [("real", 30), ("real", 5), ("zero-one", 30)]:
        lengths = [30, 145, 200, 300, 1000, 5000]
        tables = [TABLES[kind](length, predictors) for length in lengths]
        for what, job, most in [("draw, check and print", checked, 4), ("draw", answer, None)]:
            times = np.array([seconds(partial(job, losses), 2) for losses in tables])
            worst = max(times[at] / times[at + 1 :].min() for at in range(len(times) - 1))
            title = f"{kind} x {predictors}, {what}: the most that a table takes over a longer one"
            report(title, worst, at_most=most, detail=f"[{times.round(2)} s on {lengths} rows]")


def bare(losses, draws):
    """The random numbers and the product alone, in pieces that stay in the cache."""
    rng, piece = np.random.Generator(np.random.SFC64(0)), 2000
    for _ in range(draws // 128):
        for start in range(0, len(losses), piece):
            rng.standard_exponential((128, piece)) @ losses[start : start + piece]


def rows(draws=5120):
    """In CPU seconds, on real losses of 20 predictors."""
    direct(real_valued(50, 3)).check()
    before = None
    for length in (10_000, 100_000, 1_000_000):
        losses, made = real_valued(length, 20), []
        drawing = cpu_seconds(lambda: made.append(direct(losses, draws=draws // 4)))  # noqa: B023
        times = np.array([drawing, cpu_seconds(partial(made[0].check, progressbar=False))])
        with threadpool_limits(1):
            least = cpu_seconds(partial(bare, losses, draws))
        title, detail = f"{length:,} x 20", f"[{drawing:.3g} s against {least:.3g} s]"
        report(f"{title}: draws over the bare product", drawing / least, at_most=2, detail=detail)
        if before is not None:
            report(f"{title}: draws over a tenth of the rows", drawing / before[0], at_most=11)
            report(f"{title}: with the check, likewise", times.sum() / before.sum(), at_most=11)
        before = times


if __name__ == "__main__":
    for part in [cliffs, rows, growth, largest]:
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
