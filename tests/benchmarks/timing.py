"""What the benchmarks share. Each states its results as ratios within one run."""

import time


def seconds(job, repeats=3):
    """The least wall time of a few runs, which is the one least disturbed."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def cpu_seconds(job):
    """Over all threads, so that the number of cores plays no part."""
    start = time.process_time()
    job()
    return time.process_time() - start


def report(what, value, *, at_least=None, at_most=None, detail=""):
    """Print one measured figure beside its target."""
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = "" if at_least is None else f"at least {at_least:g}"
    target += "" if at_most is None else f"at most {at_most:g}"
    verdict = f"({target}: {'met' if met else 'MISSED'})" if target else ""
    print(f"{what}: {value:.3g} {verdict} {detail}".rstrip(), flush=True)
