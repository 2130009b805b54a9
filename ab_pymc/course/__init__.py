"""The course: :func:`check` marks its exercises, and :func:`mark` marks any model."""

from ab_pymc.course import exercises  # noqa: F401 (which enters them)
from ab_pymc.course.datasets import dataset
from ab_pymc.course.marking import Mark
from ab_pymc.course.models import mark
from ab_pymc.course.registry import check

__all__ = ["Mark", "check", "dataset", "mark"]
