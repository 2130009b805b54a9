import inspect
import json

import click
from click.testing import CliRunner

from ab_pymc import read_table
from ab_pymc.cli.reading import format_options, read_files, reading_options
from ab_pymc.io.frames import read_frame
from ab_pymc.io.source import Format


@click.command()
@reading_options
@click.option("--higher-is-better", default=False)
def show(**options):
    table = read_files(options)
    click.echo(json.dumps([table.names, table.values.tolist(), options]))


def invoke(command, words, stdin):
    done = CliRunner().invoke(command, words.split(), input=stdin, catch_exceptions=False)
    return json.loads(done.stdout)


def test_every_argument_of_the_reader_is_a_flag():
    flags = {parameter.name for parameter in show.params} - {"files", "higher_is_better"}
    assert flags == set(inspect.signature(read_table).parameters) - {
        "path",
        "by",
    }  # compare alone has it


def test_flags_reach_the_reader_and_leave_the_rest():
    text = "y:a:b:c\n1:0,5:1:0\n0:0,25:0:0\n1::1:1\n"
    words = "- --delimiter : --truth y --loss absolute --ignore c --missing drop-examples"
    assert invoke(show, words, text) == [
        ["a", "b"],
        [[0.5, 0], [0.25, 0]],
        {"higher_is_better": False},
    ]


def test_the_header_is_found_unless_a_flag_says():
    assert invoke(show, "-", "1,1\n0,1\n")[:2] == [["f1", "f2"], [[1, 1], [0, 1]]]
    assert invoke(show, "- --header", "1,2\n0,1\n1,1\n")[0] == ["1", "2"]


def test_format_options_are_those_of_read_frame():
    @click.command()
    @format_options
    def columns(**options):
        click.echo(json.dumps(list(read_frame("-", Format(**options)))))

    assert invoke(columns, "--delimiter tab --skip-rows 1", "x\ty\na\tb\n0\t1\n") == ["a", "b"]
