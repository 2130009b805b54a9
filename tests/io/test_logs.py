"""Logs of lm-evaluation-harness and Inspect: real ones from logs/make.py, and made-up ones."""

import gzip
import hashlib
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from ab_pymc import DataWarning, InputError, read_table
from ab_pymc.io.frames import zipfile
from ab_pymc.messages import on_command_line

DATE = "2026-01-02T03-04-05.678901"
LATER = "2026-01-03T03-04-05"
QUIZ = Path(__file__).with_name("quiz.eval")  # written by inspect-ai 0.3.298, with its mock model
LOGS = Path(__file__).with_name("logs")
TOTALS = json.loads((LOGS / "harness" / f"results_{DATE}.json").read_text())["results"]


def refusal(path, **options):
    """The refusal as the command line words it, and the words of each remedy in it."""
    token = on_command_line.set(True)
    try:
        with pytest.raises(InputError) as caught:
            read_table(path, **options)
    finally:
        on_command_line.reset(token)
    text = str(caught.value)
    return text, [shlex.split(remedy) for remedy in re.findall(r"(?m)^    (--.*?) +# ", text)]


def remedies(path, **options):
    return [" ".join(words) for words in refusal(path, **options)[1]]


def line(doc_id, log_filter="none", doc_hash=None, **scores):
    return {
        "doc_id": doc_id,
        "doc": {"topic": f"t{doc_id % 2}"},
        "filtered_resps": [],
        "filter": log_filter,
        "metrics": list(scores),
        "doc_hash": doc_hash or f"h{doc_id}",
        **scores,
    }


@pytest.fixture
def harness(write):
    return lambda model, lines, task="my_task": write(lines, f"{model}/samples_{task}_{DATE}.jsonl")


def test_harness_logs_are_joined_by_document(harness):
    files = [
        harness("a", [line(0, acc=1, acc_norm=0), line(1, acc=0, acc_norm=0)]),
        harness("b", [line(1, acc=1, acc_norm=0), line(0, acc=0, acc_norm=1)]),
    ]
    assert remedies(files) == ["--metric acc", "--metric acc_norm"]
    table = read_table(files, metric="acc", groups="topic")
    assert (table.names, table.values.tolist()) == (("a", "b"), [[1, 0], [0, 1]])
    assert (table.direction(), table.groups.tolist()) == (True, ["t0", "t1"])
    assert read_table(files, metric="acc_norm").values.tolist() == [[0, 1], [0, 0]]
    with pytest.raises(InputError, match="no metric 'f1'"):
        read_table(files, metric="f1")


def test_filters_are_not_new_examples(harness):
    lines = [line(at, name, acc=name == "loose") for name in ("strict", "loose") for at in (0, 1)]
    files = [harness("a", lines), harness("b", lines[::-1])]
    assert remedies(files) == ["--filter strict", "--filter loose"]
    assert read_table(files, log_filter="strict").values.tolist() == [[0, 0], [0, 0]]
    assert read_table(files, log_filter="loose").values.tolist() == [[1, 1], [1, 1]]


def test_tasks_are_stacked_and_can_be_groups(harness, tmp_path):
    for model in "ab":
        for task in ("u", "v"):
            harness(
                model, [line(at, doc_hash=f"{task}{at}", acc=task == "u") for at in (0, 1)], task
            )
    table = read_table(tmp_path, groups="task")
    assert table.values.tolist() == [[1, 1], [1, 1], [0, 0], [0, 0]]
    assert table.groups.tolist() == ["u", "u", "v", "v"]


def test_different_documents_under_one_id_are_refused(harness):
    files = [harness(name, [line(0, acc=1), line(1, doc_hash=name, acc=0)]) for name in "ab"]
    with pytest.raises(InputError, match="Example '1' is not the same question"):
        read_table(files)
    assert read_table(files, id_column="id").values.shape == (2, 2)


@pytest.mark.parametrize(
    ("scores", "value", "higher"),
    [
        ({"perplexity": -2.5}, -2.5, True),
        ({"word_perplexity": [-30.0, 12]}, -30, True),
        ({"brier_score": [1, str(np.array([0.25, 0.75]))]}, 0.125, False),
        ({"brier_score": [0, str(np.array([1e-30] * 19 + [1.0]))]}, 2, False),
        ({"accuracy": "True"}, 1, True),  # NumPy's booleans, as old versions log them
        ({"loss": 0.5}, 0.5, False),
        ({"weirdness": 0.5}, 0.5, None),
    ],
)
def test_harness_metrics_and_their_directions(harness, scores, value, higher):
    table = read_table([harness(name, [line(at, **scores) for at in (0, 1)]) for name in "ab"])
    assert (table.values[0, 0], table.higher_is_better) == (value, higher)


def test_a_corpus_metric_is_refused(harness):
    files = [harness(name, [line(at, bleu=["x", "y"]) for at in (0, 1)]) for name in "ab"]
    with pytest.raises(InputError, match="all examples at once"):
        read_table(files)


def test_a_custom_metric_takes_its_direction_from_the_results(harness, write):
    files = [harness(name, [line(at, toxicity=0.5) for at in (0, 1)]) for name in "ab"]
    assert read_table(files).higher_is_better is None
    write([{"higher_is_better": {"my_task": {"toxicity": False}}}], f"a/results_{DATE}.json")
    assert read_table(files).higher_is_better is False


def means(table):
    return table.to_frame().mean().to_dict()


def marks(task, right, metric="acc", count=4, **more):
    """A task's lines, of which the first are right."""
    return [
        line(at, doc_hash=f"{task}{at}", **{metric: float(at < right)}, **more)
        for at in range(count)
    ]


def results(**more):
    return [{"results": {}, "n-shot": {}} | more]


def old(task, *rights):
    """As versions up to 0.4.2 log a task: no hash, and the documents again for each filter."""
    lines = [
        {"doc_id": at, "doc": {"q": f"é {task} {at}"}, "filtered_resps": [], "acc": at < right}
        for right in rights
        for at in range(4)
    ]
    return json.dumps(lines, indent=2)


@pytest.mark.parametrize("folders", [("a", "b"), ("all", "all")])
@pytest.mark.parametrize("with_results", [True, False])
def test_old_names_hold_the_model_and_the_task(write, tmp_path, folders, with_results):
    for folder, model, right in zip(folders, ["my_a", "b"], [3, 1], strict=True):
        tasks = {"mmlu_x": {}, "arc_easy": {}}
        for task in tasks:
            write(old(task, right), f"{folder}/pretrained__org__{model}_{task}.jsonl")
        if with_results:
            about = results(config={"model_args": f"pretrained=org/{model}"}, configs=tasks)
            write(about, f"{folder}/results.json")
    table = read_table(tmp_path, groups="task")
    assert means(table) == {"org__my_a": 0.75, "org__b": 0.25}
    assert table.groups.tolist() == ["arc_easy"] * 4 + ["mmlu_x"] * 4


@pytest.mark.parametrize("name", ["{}/{}.jsonl", "{}_{}.jsonl"])
def test_renamed_logs_of_several_tasks_do_not_make_tasks_predictors(write, tmp_path, name):
    for model, right in [("a", 3), ("b", 1)]:
        for task in ("mmlu_x", "arc"):
            write(old(task, right), name.format(model, task))
    assert means(read_table(tmp_path)) == {"a": 0.75, "b": 0.25}


def test_an_old_log_is_paired_with_a_new_one_by_its_documents(write, harness):
    docs = [json.dumps({"q": f"é t {at}"}, indent=2, ensure_ascii=False) for at in range(4)]
    hashes = [hashlib.sha256(doc.encode()).hexdigest() for doc in docs]
    new = harness("b", [line(at, doc_hash=hashes[at], acc=1) for at in range(4)], "t")
    assert means(read_table([write(old("t", 1), "model__a_t.jsonl"), new])) == {
        "model__a": 0.25,
        "b": 1,
    }
    with pytest.raises(InputError, match="not the same question"):
        read_table([write(old("other", 1), "model__a_t.jsonl"), new])


def test_filters_without_a_key_are_told_apart_by_their_turn(harness, write, tmp_path):
    harness("a", json.loads(old("t", 2, 2)), "t")
    harness("b", json.loads(old("t", 1, 3)), "t")
    assert remedies(tmp_path, repeats="mean") == ["--filter 1", "--filter 2"]
    assert means(read_table(tmp_path, log_filter="1")) == {"a": 0.5, "b": 0.25}
    assert means(read_table(tmp_path, log_filter="2")) == {"a": 0.5, "b": 0.75}
    filters = {"t": {"filter_list": [{"name": "strict"}, {"name": "loose"}]}}
    for model in "ab":
        write(results(configs=filters), f"{model}/results_{DATE}.json")
    assert means(read_table(tmp_path, log_filter="loose")) == {"a": 0.5, "b": 0.75}


def test_tasks_put_in_one_file_are_not_filters(harness):
    lines = json.loads(old("u", 1)) + json.loads(old("v", 3))
    with pytest.raises(InputError, match="a file of its own"):
        read_table([harness(model, lines) for model in "ab"])


def test_models_without_folders_are_named_by_their_results(write, tmp_path):
    for model, date, right in [("a", DATE, 3), ("b", LATER, 1)]:
        write(results(model_name=f"org/{model}"), f"{model}_{date}.json")
        for task in "uv":
            write(marks(task, right), f"samples_{task}_{date}.jsonl")
    table = read_table(tmp_path)
    assert (means(table), len(table.values)) == ({"org/a": 0.75, "org/b": 0.25}, 8)
    assert means(read_table(sorted(tmp_path.iterdir()))) == means(table)
    write(results(model_name="org/c"), "c_2026-01-04T00-00-00.json")
    with pytest.warns(DataWarning, match="c_2026.* is left out.*--log_samples"):
        assert list(read_table(tmp_path).warnings) == ["dropped-predictors"]


@pytest.mark.parametrize(
    ("folders", "abouts", "names"),
    [
        (["zero/m", "five/m"], None, ["zero", "five"]),
        (["zero/out/m", "five/out/m"], None, ["zero", "five"]),
        (["m", "m"], None, [DATE, LATER]),
        (
            ["m", "m"],
            [{"n-shot": {"u": shots, "v": shots}} for shots in (0, 5)],
            ["num_fewshot=0", "num_fewshot=5"],
        ),
        (
            ["one/m", "two/m"],
            [{"config": {"model_args": f"path=m,revision={at},api_key=k{at}"}} for at in (1, 2)],
            ["revision=1", "revision=2"],
        ),
        (  # the tasks' own defaults make no third predictor
            ["default/m", "ten/m"],
            [{"n-shot": {"u": 5, "v": 0}}, {"n-shot": {"u": 10, "v": 10}}],
            ["default", "ten"],
        ),
    ],
)
def test_two_settings_are_two_predictors(write, tmp_path, folders, abouts, names):
    for at, (folder, date, right) in enumerate(zip(folders, [DATE, LATER], [1, 3], strict=True)):
        for task in "uv":
            write(marks(task, right), f"{folder}/samples_{task}_{date}.jsonl")
        if abouts:
            write(results(**abouts[at]), f"{folder}/results_{date}.json")
    table = read_table(tmp_path)
    assert means(table) == {f"m ({names[0]})": 0.25, f"m ({names[1]})": 0.75}
    assert len(table.values) == 8


def test_tasks_run_on_different_days_are_one_predictor(write, tmp_path):
    for model in "ab":
        for task, date, shots in [("u", DATE, 0), ("v", LATER, 5)]:
            write(
                gzip.compress(write(marks(task, 1), ".raw").read_bytes()),
                f"{model}/samples_{task}_{date}.jsonl.gz",
            )
            write(results(**{"n-shot": {task: shots}}), f"{model}/results_{date}.json")
    assert read_table(tmp_path).values.shape == (8, 2)


def test_tasks_are_chosen_by_name_or_by_their_metric(harness, tmp_path, write):
    for model, right in [("a", 3), ("b", 2)]:
        harness(model, marks("h", right), "hellaswag")
        lines = marks("g", 1, "exact_match", log_filter="strict")
        lines += marks("g", 4, "exact_match", log_filter="loose")
        harness(model, lines, "gsm8k")
        harness(model, marks("q", 0, "exact_match"), "nq_open")
    filters = ["--filter strict", "--filter loose"]
    assert remedies(tmp_path) == [*filters, "--metric exact_match", "--metric acc"]
    table = read_table(tmp_path, metric="acc")
    assert means(table) == {"a": 0.75, "b": 0.5}
    assert "lack of 'acc': 'gsm8k' and 'nq_open'" in " ".join(table.notes)
    assert means(read_table(tmp_path, metric="acc", log_filter="loose")) == means(table)
    assert means(read_table(tmp_path, task="hellaswag")) == {"a": 0.75, "b": 0.5}
    assert means(read_table(tmp_path, metric="exact_match", log_filter="strict"))["a"] == 1 / 8
    assert means(read_table(tmp_path, task=["gsm*", "nq_open"], log_filter="loose"))["a"] == 4 / 8
    with pytest.raises(InputError, match="no task 'mmlu'"):
        read_table(tmp_path, task="mmlu")
    with pytest.raises(InputError, match="for evaluation logs only"):
        read_table(write("a,b\n0,1\n1,1\n"), task="mmlu")


def test_ruler_marks_other_lengths_with_minus_one(harness):
    short = [line(at, **{"4096": 1.0}) for at in (0, 1)]
    long = [line(at, **{"4096": -1.0, "8192": 0.5}) for at in (2, 3, 4)]
    files = [harness(model, short + long) for model in "ab"]
    assert read_table(files, metric="4096").values.tolist() == [[1, 1]] * 2
    assert read_table(files, metric="8192").values.tolist() == [[0.5, 0.5]] * 3
    assert read_table([harness(model, long) for model in "ab"]).values.tolist() == [[0.5, 0.5]] * 3


def test_pooling_is_said_and_asked_about_if_it_decides(harness, tmp_path):
    for model, big, small in [("a", 13, 0), ("b", 10, 2)]:
        harness(model, marks("big", big, count=20), "big")
        harness(model, marks("small", small, count=2), "small")
    assert remedies(tmp_path) == ["--strata task", "--strata task --strata-weights equal"]
    assert "a 0.325 and b 0.75" in refusal(tmp_path)[0]
    assert means(read_table(tmp_path, strata="task")) == pytest.approx({"a": 13 / 22, "b": 12 / 22})
    harness("a", marks("small", 2, count=2), "small")
    assert "pooled, so a larger task counts" in " ".join(read_table(tmp_path).notes)


def test_one_remedy_settles_filters_that_differ_by_task(harness, tmp_path):
    offers = {"u": {"strict": 0, "loose": 1}, "v": {"first": 0, "maj@8": 2}, "w": {"none": 4}}
    for model in "ab":
        for task, rights in offers.items():
            lines = [x for name in rights for x in marks(task, rights[name], log_filter=name)]
            harness(model, lines, task)
    found = {
        names: 12 * means(read_table(tmp_path, log_filter=names))["a"]
        for _, names in refusal(tmp_path)[1]
    }
    assert found == pytest.approx({"strict,first": 4, "loose,first": 5, "maj@8,strict": 6})
    assert remedies(tmp_path, log_filter="loose") == [
        "--filter loose,first",
        "--filter loose,maj@8",
    ]


def test_a_remedy_holds_the_direction_that_its_metric_lacks(harness):
    files = [harness(model, marks("t", 1, odd=0.5)) for model in "ab"]
    ways = [f"--metric odd --{way}-is-better" for way in ("higher", "lower")]
    assert remedies(files) == ["--metric acc", *ways]


def test_perplexities_that_are_no_log_likelihoods_are_refused(harness):
    with pytest.raises(InputError, match="not logged as a log-likelihood"):
        read_table([harness(model, marks("t", 1, "perplexity")) for model in "ab"])


@pytest.fixture
def real_harness(tmp_path):
    """The harness's own output, as that of two models."""
    for model in "ab":
        shutil.copytree(LOGS / "harness", tmp_path / model)
    return tmp_path


@pytest.mark.parametrize(
    ("task", "metric", "log_filter", "figure", "higher"),
    [
        ("choice", "acc", "none", float, True),
        ("choice", "acc_norm", "none", float, True),
        ("choice", "brier_score", "none", float, False),
        ("cloze", "perplexity", "none", lambda mean: np.exp(-mean), True),
        # The texts have 4.5 words on average, with the empty one at the end, and 10.5 bytes.
        ("text", "word_perplexity", "none", lambda mean: np.exp(-mean / 4.5), True),
        ("text", "bits_per_byte", "none", lambda mean: -mean / 10.5 / np.log(2), True),
        ("sums", "exact_match", "first", float, True),
        ("sums", "exact_match", "last", float, True),
        ("own", "gaps", "none", float, False),
        ("own", "average", "none", float, False),
    ],
)
def test_the_harness_figures_are_reproduced(real_harness, task, metric, log_filter, figure, higher):
    options = {"task": task, "metric": metric, "log_filter": log_filter}
    table, key = read_table(real_harness, **options), f"{metric},{log_filter}"
    assert figure(means(table)["a"]) == pytest.approx(TOTALS[task][key])
    assert table.higher_is_better is higher
    file = real_harness / "b" / f"results_{DATE}.json"
    about = json.loads(file.read_text())
    about["results"][task][key] = 0.123
    file.write_text(json.dumps(about))
    text, _ = refusal(real_harness, **options)
    assert f"is 0.123 by the log's own total, but its examples give {TOTALS[task][key]:.6g}" in text


@pytest.mark.parametrize(
    ("task", "metric", "reason", "others"),
    [
        ("choice", "f1", "all examples at once", ["acc", "acc_norm", "brier_score"]),
        ("choice", "mcc", "all examples at once", ["acc", "acc_norm", "brier_score"]),
        ("translate", None, "all examples at once", []),
        ("unscored", None, "aggregated by 'bypass'", []),
        ("own", "middle", "aggregated by 'median'", ["average", "gaps"]),
        (
            "own",
            "percent",
            "is 13650 by the log's own total, but its examples give 136.5",
            ["average", "gaps"],
        ),
    ],
)
def test_harness_figures_that_are_no_means_are_refused(real_harness, task, metric, reason, others):
    text, found = refusal(real_harness, task=task, metric=metric)
    assert reason in text
    assert sorted(name for _, name in found) == others


def test_a_groups_total_says_how_its_tasks_are_weighted(real_harness):
    table = read_table(real_harness, task="sized_*")
    assert means(table)["a"] == pytest.approx(TOTALS["sized"]["acc,none"])
    assert "as in the log's total for the group" in " ".join(table.notes)
    text, found = refusal(real_harness, task="even_*")
    assert f"as a group are a {TOTALS['even']['acc,none']:.3g}" in text
    assert f"each task counts the same: a {TOTALS['even']['acc,none']:.3g}" in text
    assert found == [["--strata", "task"], ["--strata", "task", "--strata-weights", "equal"]]
    assert len(read_table(real_harness, task="even_*", strata="task").values) == 11


def test_tasks_with_the_same_questions_make_groups(harness):
    files = [harness(model, marks("g", 2), task) for model in "ab" for task in ("gsm", "gsm_cot")]
    files += [harness(model, marks("other", 2), "other") for model in "ab"]
    table = read_table(files)
    assert table.groups[:4].tolist() == table.groups[4:8].tolist()
    assert len(set(table.groups)) == 8
    assert read_table(files, strata="task").groups.tolist() == table.groups.tolist()
    assert len(set(read_table(files, groups="row").groups)) == 12


def sample(name, value, epoch=1, question=None):
    scores = None if value is None else {"match": {"value": value}}
    return {"id": name, "epoch": epoch, "input": question or f"Q{name}", "scores": scores}


@pytest.fixture
def inspect(write):
    def save(model, samples, name=None, run=(), **more):
        about = {"task": "t", "model": model, **dict(run)}
        log = {"status": "success", "eval": about, "samples": samples}
        return write(json.dumps(log | more, indent=2), f"{name or model}.json")

    return save


def test_inspect_grades(inspect):
    grades = ["C", "I", "P", "N", "yes", "No", True, "0.25", 3]
    samples = [sample(at, grade) for at, grade in enumerate(grades)]
    table = read_table([inspect("a", samples), inspect("b", samples[::-1])])
    assert table.values.T.tolist() == [[1, 0, 0.5, 0, 1, 0, 1, 0.25, 3]] * 2
    assert (table.names, table.higher_is_better) == (("a", "b"), True)


def test_epochs_are_averaged(inspect):
    twice = [sample(1, "C"), sample(2, "C"), sample(1, "I", 2), sample(2, None, 2)]
    table = read_table([inspect("a", twice), inspect("b", twice[:2])])
    assert table.values.tolist() == [[0.5, 1], [1, 1]]
    assert "leaves out 1 epoch without a score" in " ".join(table.notes)


@pytest.mark.parametrize("value", [None, np.nan])
def test_an_unscored_sample_is_missing_not_wrong(inspect, value):
    files = [
        inspect(name, [sample(1, "C"), sample(2, v)]) for name, v in [("a", "I"), ("b", value)]
    ]
    with pytest.raises(InputError, match=r"missing from 'b' \(1\)"):
        read_table(files)


def test_two_runs_of_one_model_and_scores_with_parts(inspect):
    samples = [sample(at, {"style": 0, "facts": "C"}) for at in (1, 2)]
    files = [inspect("m", samples, "old"), inspect("m", samples, "new")]
    table = read_table(files, metric="match.facts")
    assert (table.names, table.values.tolist()) == (("m (old)", "m (new)"), [[1, 1], [1, 1]])


def test_questions_are_matched_by_their_words(inspect):
    def run(model, text):
        asked = [{"id": model, "role": "user", "content": text}]
        return inspect(model, [sample(at, "C", question=asked) for at in (1, 2)])

    assert read_table([run("a", "Why?"), run("b", "Why?")]).values.shape == (2, 2)
    with pytest.raises(InputError, match="not the same question"):
        read_table([run("a", "Why?"), run("b", "How?")])


def test_faulty_inspect_logs(inspect, write):
    samples = [sample(1, "C"), sample(2, "I")]
    good = inspect("a", samples)
    for other, message in [
        (inspect("b", None), "no samples"),
        (inspect("c", [sample(1, "great")]), "'great', not a grade"),
        (inspect("d", [sample(1, None)]), "no scores"),
        (write("id,loss\n1,0\n2,1\n"), "one kind"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table([good, other])
    with pytest.warns(DataWarning, match="did not finish"):
        read_table([good, inspect("e", samples, status="cancelled")])


def changed_quiz(path, grade="C", *, finished=True):
    """The quiz for another model, whose first sample is logged again with this grade."""
    with zipfile.ZipFile(QUIZ) as quiz, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in quiz.namelist():
            if finished or name != "header.json":
                copy.writestr(name, quiz.read(name).replace(b"mockllm/a", b"mockllm/b"))
        first = json.loads(quiz.read("samples/1_epoch_1.json"))
        first["scores"]["match"]["value"] = grade
        with pytest.warns(UserWarning, match="Duplicate name"):
            copy.writestr("samples/1_epoch_1.json", json.dumps(first))
    return path


def test_inspects_default_format(tmp_path, write):
    shutil.copy(QUIZ, tmp_path)
    changed_quiz(tmp_path / "z.eval")
    write([{"eval_set_id": "x", "tasks": []}], "eval-set.json")
    write([{"quiz.eval": {"status": "success", "eval": {}}}], "logs.json")
    write("x", ".eval-set-id")
    table = read_table(tmp_path)
    assert means(table) == pytest.approx({"mockllm/a": 9 / 12, "mockllm/b": 9 / 12})
    assert "'eval-set.json' and 'logs.json'" in " ".join(table.notes)
    with pytest.warns(DataWarning, match="its status is 'started'"):
        table = read_table([QUIZ, changed_quiz(tmp_path / "z.eval", "P", finished=False)])
    assert means(table)["mockllm/b"] == pytest.approx(8.5 / 12)
    with pytest.raises(InputError, match=r"is 0\.75 by the log's own total, .* give 0\.708333"):
        read_table([QUIZ, changed_quiz(tmp_path / "z.eval", "P")])
    with pytest.raises(InputError, match="cut short"):
        read_table([QUIZ, write(QUIZ.read_bytes()[:9000], "z.eval")])
    with pytest.raises(InputError, match="list of its logs"):
        read_table(tmp_path / "logs.json")


@pytest.mark.parametrize(
    ("scorer", "values", "higher"),
    [
        ("error_found", "CI", True),
        ("loss", [2, 0], False),
        ("f1", [0.5, 1], True),
        ("odd", [0, 1], None),
    ],
)
def test_grades_settle_the_direction_before_names(inspect, scorer, values, higher):
    samples = [{"id": at, "scores": {scorer: {"value": v}}} for at, v in enumerate(values)]
    assert read_table([inspect(model, samples) for model in "ab"]).higher_is_better is higher


def test_arguments_make_tasks_if_they_change_the_questions(inspect, tmp_path):
    for subject in "xy":
        for cot in (False, True):
            samples = [sample(at, "CI"[not cot], question=f"{subject}{at}") for at in (1, 2)]
            inspect("m", samples, f"{subject}{cot}", {"task_args": {"of": subject, "cot": cot}})
    table = read_table(tmp_path, groups="task")
    assert means(table) == {"m (cot=False)": 0, "m (cot=True)": 1}
    assert table.groups.tolist() == ["t (of=x)"] * 2 + ["t (of=y)"] * 2
    assert len(read_table(tmp_path, task="t (of=y)").values) == 2
    assert len(read_table(tmp_path, task="t").values) == 4


def test_inspect_settings_name_the_predictors(inspect):
    samples = [sample(1, "C"), sample(2, "I")]
    runs = [{"model_generate_config": config} for config in ({}, {"temperature": 0.7})]
    table = read_table([inspect("m", samples, f"r{at}", run) for at, run in enumerate(runs)])
    assert table.names == ("m (temperature=None)", "m (temperature=0.7)")


@pytest.mark.parametrize("reached", [None, [sample(1, "I")], [sample(1, None)]])
def test_a_failed_run_gives_way_to_its_rerun(inspect, tmp_path, reached):
    inspect("a", reached, "failed", {"model_generate_config": {"timeout": 1}}, status="error")
    inspect("a", [sample(1, "C"), sample(2, "C")])
    inspect("b", [sample(1, "C"), sample(2, "I")])
    table = read_table(tmp_path)
    assert means(table) == {"a": 1, "b": 0.5}
    assert "failed.json is left out for a finished run" in " ".join(table.notes)
    inspect("a", reached, "failed", {"model_generate_config": {"temperature": 1}}, status="error")
    with pytest.warns(DataWarning, match="which has other settings"):
        assert list(read_table(tmp_path).warnings) == ["dropped-predictors"]


def real_inspect(name):
    return json.loads((LOGS / "inspect" / f"{name}.json").read_text())


@pytest.fixture
def twice(write):
    """A log as that of two models."""
    return lambda log: [
        write(json.dumps(log).replace("mockllm/a", model), f"{model}.json") for model in "ab"
    ]


def total(log, name, reducer=None):
    """The first figure that Inspect gives for a scorer, or for a key of its values."""
    scores = log["results"]["scores"]
    (score,) = (one for one in scores if (one["name"], one.get("reducer")) == (name, reducer))
    return pytest.approx(next(iter(score["metrics"].values()))["value"])


@pytest.mark.parametrize(
    ("name", "options", "score", "higher"),
    [
        ("reducers", {}, ("graded", "max"), True),
        ("reducers", {"metric": "graded"}, ("graded", "max"), True),
        ("reducers", {"log_filter": "mode"}, ("graded", "mode"), True),
        ("reducers", {"log_filter": "majority"}, ("graded", "majority"), True),
        ("reducers", {"log_filter": "second"}, ("graded", "second"), True),
        ("reducers", {"log_filter": "at_least_3"}, ("graded", "at_least_3"), True),  # of 0.5
        ("two_scorers", {}, ("length",), None),
        ("two_scorers", {"metric": "graded"}, ("graded",), True),
        ("parts", {}, ("facts",), True),
        ("parts", {"metric": "parts.words"}, ("words",), None),
        ("aggregate", {}, ("parts",), True),
        ("grouped", {}, ("graded",), True),
        ("errored", {}, ("graded",), True),
    ],
)
def test_inspects_figures_are_reproduced(twice, name, options, score, higher):
    log = real_inspect(name)
    table = read_table(twice(log), missing="drop-examples", **options)
    assert (means(table)["a"], table.higher_is_better) == (total(log, *score), higher)
    for one in log["results"]["scores"]:
        next(iter(one["metrics"].values()))["value"] = 0.123
    text, _ = refusal(twice(log), missing="drop-examples", **options)
    assert f"is 0.123 by the log's own total, but its examples give {means(table)['a']:.6g}" in text


@pytest.mark.parametrize(
    "reducer", ["mean", "median", "max", "min", "at_least_2", "pass_at_2", "pass_k_2"]
)
def test_epochs_are_reduced_as_inspect_does_where_the_log_has_not(twice, reducer):
    log = real_inspect("reducers")
    theirs = read_table(twice(log), log_filter=reducer)
    del log["reductions"]
    ours = read_table(twice(log), log_filter=reducer)
    assert ours.values == pytest.approx(theirs.values)
    assert means(ours)["a"] == total(log, "graded", reducer)
    assert "lacks the reduced scores" in refusal(twice(log), log_filter="second")[0]


def test_a_reducer_of_the_users_own_is_read_from_the_archive(tmp_path):
    files = [
        shutil.copy(LOGS / "inspect" / "own_reducer.eval", tmp_path / f"{n}.eval") for n in "ab"
    ]
    table = read_table(files, missing="drop-examples")
    assert table.values[:, 0].tolist() == [1, 0, 0, 0, 1, 0]  # each sample's second epoch
    assert read_table(files, log_filter="mean").values[:3, 0].tolist() == [1, 0.5, 0.25]


def test_runs_with_different_reducers_are_not_compared_unasked(twice):
    files = [twice(real_inspect("grouped"))[0], LOGS / "inspect" / "reducers.json"]
    assert remedies(files) == ["--filter mean"]
    assert "'max' is not in every log" in refusal(files, log_filter="max")[0]


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("own_metric", {}, "is 0 by the log's own total, but its examples give 0.5"),
        ("own_metric", {"metric": "graded"}, "That total is Inspect's 'worst'"),
        ("by_group", {}, "is 0.65 by the log's own total, but its examples give 0.5"),
        ("list", {}, "not a grade or a number"),
        ("reducers", {"log_filter": "collect"}, "--filter mean averages the epochs"),
    ],
)
def test_inspect_figures_that_are_no_means_are_refused(twice, name, options, reason):
    text, found = refusal(twice(real_inspect(name)), **options)
    assert (reason in text, found) == (True, [])


def test_a_headline_that_is_no_mean_is_not_replaced_unasked(twice):
    files = twice(real_inspect("own_headline"))
    text, found = refusal(files)
    assert ("'worst' of 'graded', is 0.0" in text, found) == (True, [["--metric", "graded"]])
    assert means(read_table(files, metric="graded"))["a"] == 0.5


@pytest.mark.parametrize(
    ("name", "first"), [("two_scorers", "--metric graded"), ("reducers", "--filter max")]
)
def test_without_a_headline_several_scores_are_a_question(twice, name, first):
    log = real_inspect(name)
    del log["results"]["headline"]
    assert remedies(twice(log))[0] == first


@pytest.mark.parametrize("name", ["errored", "invalidated"])
def test_errored_and_invalidated_samples_are_missing(twice, name):
    files = [twice(real_inspect(name))[0], LOGS / "inspect" / "grouped.json"]
    assert "missing from 'a' (1)" in refusal(files)[0]
    assert list(means(read_table(files, missing="drop-examples")).values()) == [2.5 / 6] * 2


@pytest.mark.real_data
def test_real_logs(real_data):
    table = read_table(real_data / "tool-output" / "lm_eval")
    assert (table.values.shape, table.higher_is_better) == ((20, 2), True)
    table = read_table(real_data / "tool-output" / "inspect", missing="drop-examples")
    log = json.loads((real_data / "tool-output" / "inspect" / "data_arc_qwen.json").read_text())
    reported = log["results"]["scores"][0]["metrics"]["accuracy"]["value"]
    assert table.to_frame()[log["eval"]["model"]].mean() == pytest.approx(reported)
