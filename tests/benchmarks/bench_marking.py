"""Every right and wrong model of tests/course/answers.py, with its verdict and its CPU seconds."""

import sys
import time

import numpy as np

from ab_pymc import course
from tests.course.answers import RIGHT, WRONG, answer, solution


def main(only):
    times, misses = [], 0
    for title, (name, changes, *words) in (RIGHT | WRONG).items():
        if only and title not in only:
            continue
        start = time.process_time()
        mark = course.mark(answer(name, changes), solution(name))
        times.append(time.process_time() - start)
        said = " ".join(mark.remarks)
        as_due = (not mark and words[0] in said) if words else mark.passed
        misses += not as_due
        print(f"{'' if as_due else 'MISS'} {title}, {times[-1]:.1f} s: {said}", flush=True)
    print(f"{len(RIGHT)} right and {len(WRONG)} wrong answers, {misses} missed.")
    print(f"The median time is {np.median(times):.1f} s, and the longest {max(times):.1f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
