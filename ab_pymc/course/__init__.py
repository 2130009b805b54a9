"""The marking of the course's exercises. A notebook calls :func:`check` after each of them."""

from ab_pymc.course.exercises import check
from ab_pymc.course.marking import Mark

__all__ = ["Mark", "check"]
