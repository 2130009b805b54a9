"""Write the logs beside this file with the tools themselves, and with models that need no network.

Run it by hand, in an environment with inspect-ai 0.3.298 and lm-eval 0.4.13. The tests need
neither. Transcripts, and what the logs say of the machine, are left out.
"""

import json
import math
import os
import random
import re
import shutil
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
# A sample's grade in each of four epochs. "-" is unscored.
GRADES = ["CCCC", "CICI", "IIIC", "IIII", "PCPP", "C-CI", "NICC"]


def write_inspect_logs():
    from inspect_ai import Epochs, Task, eval
    from inspect_ai import scorer as s
    from inspect_ai.dataset import Sample
    from inspect_ai.log import ProvenanceData, invalidate_samples, write_eval_log
    from inspect_ai.solver import solver

    @solver
    def answer(fails=None):
        async def solve(state, generate):
            if state.sample_id == fails:
                raise ValueError("no answer")
            return state

        return solve

    def marker(name, metrics, value=lambda grade: grade):
        @s.scorer(metrics=metrics, name=name)
        def mark():
            async def score(state, target):
                grade = GRADES[state.sample_id - 1][state.epoch - 1]
                return s.Score(value=math.nan if grade == "-" else value(grade))

            return score

        return mark()

    @s.score_reducer(name="second")
    def second():
        return lambda scores: scores[1]

    @s.metric
    def worst():
        def metric(scores: list[s.SampleScore]) -> float:
            return min(one.score.as_float() for one in scores)

        return metric

    def parts(grade):
        return {"facts": grade, "words": {"C": 10, "I": 25}.get(grade)}

    usual = [s.accuracy(), s.stderr()]
    graded = marker("graded", usual)
    length = marker("length", [s.mean()], ord)
    reducers = ["max", "mean", "median", "mode", "majority", "min", "at_least_2", "pass_at_2"]
    reducers += ["pass_k_2", "collect", second(), s.at_least(3, value=0.5)]
    tasks = {
        "reducers": {"scorer": graded, "epochs": Epochs(4, reducers)},
        "own_reducer": {"scorer": graded, "epochs": Epochs(4, second())},
        "two_scorers": {"scorer": [graded, length], "headline_metric": "length.length"},
        "parts": {"scorer": marker("parts", {"*": [s.mean()]}, parts), "epochs": 4},
        "aggregate": {"scorer": marker("parts", [s.aggregate("facts", s.mean())], parts)},
        "list": {"scorer": marker("pair", usual, lambda grade: [grade, grade])},
        "own_metric": {"scorer": marker("graded", [worst()])},
        "own_headline": {"scorer": marker("graded", [worst(), s.accuracy()])},
        "grouped": {"scorer": marker("graded", [s.grouped(s.accuracy(), "topic")])},
        "by_group": {"scorer": marker("graded", [s.grouped(s.accuracy(), "topic", all="groups")])},
        "errored": {"scorer": graded, "solver": answer(fails=2), "fail_on_error": False},
        "invalidated": {"scorer": graded},
    }
    samples = [Sample(f"Q{at}", id=at, metadata={"topic": "xy"[at > 2]}) for at in range(1, 8)]
    (folder := HERE / "inspect").mkdir()
    for name, settings in tasks.items():
        task = Task(samples, name="quiz", **{"solver": answer()} | settings)
        (log,) = eval(task, model="mockllm/a", display="none", max_samples=1)
        if name == "invalidated":
            log = invalidate_samples(log, [log.samples[0].uuid], ProvenanceData(author="a"))
        for sample in log.samples:
            sample.events, sample.messages = [], []
            if sample.error:
                sample.error.traceback = sample.error.traceback_ansi = ""
        if name == "own_reducer":
            write_eval_log(log, folder / f"{name}.eval")
            continue
        write_eval_log(log, "log.json")
        written = json.loads(Path("log.json").read_text())
        kept = {"id", "epoch", "input", "scores", "metadata", "error", "invalidation"}
        written["samples"] = [{k: v for k, v in x.items() if k in kept} for x in written["samples"]]
        (folder / f"{name}.json").write_text(json.dumps(written) + "\n")


def write_harness_logs():
    import datasets
    import lm_eval
    from lm_eval.api.group import Group
    from lm_eval.api.model import LM
    from lm_eval.api.task import ConfigurableTask
    from lm_eval.config.group import AggMetricConfig
    from lm_eval.loggers import EvaluationTracker

    class Guesser(LM):
        rng = random.Random(1)

        def loglikelihood(self, requests):
            return [(-3 * self.rng.random(), self.rng.random() < 0.5) for _ in requests]

        def loglikelihood_rolling(self, requests):
            return [-20 * self.rng.random() for _ in requests]

        def generate_until(self, requests):
            return [f"{self.rng.randrange(2)} or {self.rng.randrange(2)}" for _ in requests]

    def task(name, kind, metrics, count=6, **more):
        docs = [{"q": f"{name} {at}", "a": at % 2, "text": "so " * (at + 1)} for at in range(count)]
        return {
            "task": name,
            "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(docs)},
            "test_split": "test",
            "output_type": kind,
            "doc_to_text": "q",
            "doc_to_target": "text",
            "metric_list": [m if isinstance(m, dict) else {"metric": m} for m in metrics],
        } | more

    def choice(name, metrics, count=6):
        return task(
            name, "multiple_choice", metrics, count, doc_to_target="a", doc_to_choice=["no", "yes"]
        )

    def pick(name, at):
        steps = [{"function": "regex", "regex_pattern": r"(\d)", "group_select": at}]
        return {"name": name, "filter": [*steps, {"function": "take_first"}]}

    def average(items):
        return sum(items) / len(items)

    def percent(items):
        return 100 * sum(items) / len(items)

    def own(doc, results):
        size = len(doc["text"]) ** 2
        return dict.fromkeys(ways, size) | {"gaps": size if doc["a"] else math.nan}

    def group(name, by_size):
        whole = Group(name, aggregate_metric_list=[AggMetricConfig("acc", weight_by_size=by_size)])
        for part, count in [("big", 9), ("small", 2)]:
            whole.add(ConfigurableTask(config=choice(f"{name}_{part}", ["acc"], count)))
        return whole

    ways = {"middle": "median", "gaps": "nanmean", "average": average, "percent": percent}
    owns = [{"metric": k, "aggregation": v, "higher_is_better": False} for k, v in ways.items()]
    filters = [pick("first", 0), pick("last", -1)]
    tasks = [
        choice("choice", ["acc", "acc_norm", "f1", "mcc", "brier_score"]),
        task("cloze", "loglikelihood", ["perplexity", "acc"]),
        task("text", "loglikelihood_rolling", ["word_perplexity", "bits_per_byte"]),
        task(
            "sums", "generate_until", ["exact_match"], 9, doc_to_target="{{a}}", filter_list=filters
        ),
        task("translate", "generate_until", ["bleu"]),
        task("unscored", "generate_until", ["bypass"]),
        task("own", "generate_until", owns, process_results=own),
        group("sized", True),
        group("even", False),
    ]
    tracker = EvaluationTracker(output_path="out")
    results = lm_eval.simple_evaluate(
        Guesser(), "pretrained=a", tasks=tasks, bootstrap_iters=0, evaluation_tracker=tracker
    )
    samples = results.pop("samples")
    for key in ("pretty_env_info", "git_hash", "upper_git_hash"):
        results.pop(key, None)
    tracker.save_results_aggregated(results, samples)
    for name, lines in samples.items():
        tracker.save_results_samples(name, lines)
    (folder := HERE / "harness").mkdir()
    for file in Path("out").rglob("*.json*"):
        name = re.sub(r"\d{4}-.*\d", "2026-01-02T03-04-05.678901", file.name)
        text = file.read_text()
        whole = json.dumps(json.loads(text)) + "\n" if file.suffix == ".json" else text
        (folder / name).write_text(whole)


if __name__ == "__main__":
    for tool in ("inspect", "harness"):
        shutil.rmtree(HERE / tool, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_inspect_logs()
        write_harness_logs()
