import pytest

import ab_pymc as ab
from ab_pymc.course import dataset


@pytest.mark.parametrize(
    ("name", "rows"), [("penguins", 333), ("visits", 207), ("votes", 7), ("firms", 11 * 20)]
)
def test_a_data_set_is_whole_and_each_column_is_described(name, rows):
    table = dataset(name)
    assert len(table) == rows and table.notna().all(axis=None)
    assert [column for column in table if f"``{column}``" not in dataset.__doc__] == []


def test_an_unknown_name_is_told_the_choices():
    with pytest.raises(ab.InputError, match="'penguins', 'visits'"):
        dataset("iris")
