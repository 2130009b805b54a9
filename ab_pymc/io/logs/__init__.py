"""The logs of lm-evaluation-harness and Inspect, read as their tools score them."""

from ab_pymc.io.logs.log import Companion, Log, flat, from_inspect, from_json
from ab_pymc.io.logs.runs import log_results, note_pooling

__all__ = ["Companion", "Log", "flat", "from_inspect", "from_json", "log_results", "note_pooling"]
