"""No output replaces an input, and no failure loses a file."""

import os

import pytest

from ab_pymc import InputError
from ab_pymc.writing import check_writable, replacing


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("old")
    return path


def test_checking_changes_nothing(old, tmp_path):
    check_writable([old, None, tmp_path / "new.csv"])
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_under_another_name(old, tmp_path, link):
    link(old, tmp_path / "alias.csv")
    with pytest.raises(InputError, match="also an input"):
        check_writable([tmp_path / "alias.csv"], [old])


def test_two_outputs_cannot_share_a_name(tmp_path):
    with pytest.raises(InputError, match="another output"):
        check_writable([tmp_path / "a.md", f"{tmp_path}/./a.md"])


@pytest.mark.parametrize("name", [".", "absent/new.csv", "old.csv/new.csv", "x" * 300])
def test_an_unwritable_path_is_refused(old, tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        check_writable([tmp_path / name])


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_failed_write_leaves_the_old_file(old, tmp_path, fault, raised):
    with pytest.raises(raised), replacing(old) as scratch:
        scratch.write_text("half")
        raise fault
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_the_mode_is_kept_and_never_wider_meanwhile(old, mode):
    old.chmod(mode)
    with replacing(old) as scratch:
        assert not scratch.stat().st_mode & 0o077
        scratch.write_text("new")
    assert (old.stat().st_mode & 0o777, old.read_text()) == (mode, "new")


def test_a_tilde_is_the_home_folder(old, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="also an input"):
        check_writable(["~/old.csv"], [old])
    with replacing("~/old.csv") as scratch:
        scratch.write_text("new")
    assert old.read_text() == "new"


def test_a_write_goes_through_a_link(old, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to(old)
    with replacing(link) as scratch:
        scratch.write_text("new")
    assert link.is_symlink()
    assert old.read_text() == "new"
