"""A save that is refused or fails leaves the model and any earlier file as they were."""

import copy
import errno
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

from sklearn_ftrl import FTRLRegressor, GBDTRegressor, LeafEncoder, load, save
from sklearn_ftrl._storage import container
from tests.storage.specimens import X, Y, specimen
from tests.support import callback_on_round_end

EARLIER = b"an earlier file"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.model").write_bytes(EARLIER)
    return tmp_path / "a.model"


def assert_untouched(path):
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == EARLIER


class Subclass(FTRLRegressor):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GBDTRegressor(loss=max), r"GBDTRegressor\.loss: it is a callable"),
        (
            FTRLRegressor(scoring=get_scorer("r2")),
            r"FTRLRegressor\.scoring: it is a callable",
        ),
        (LeafEncoder(GBDTRegressor(loss=max)), r"LeafEncoder\.estimator\.loss"),
        (GBDTRegressor(monotonic_cst=iter([1])), "monotonic_cst.*list_iterator"),
        (GBDTRegressor(monotonic_cst=np.array([1j])), "monotonic_cst.*complex"),
        (make_pipeline(FTRLRegressor()), "not a Pipeline"),
        (Subclass(), "not a Subclass"),
    ],
)
def test_what_needs_code_is_named_and_sent_to_pickle(model, message, path):
    with pytest.raises(TypeError, match=f"{message}.*pickle"):
        save(model, path)
    assert_untouched(path)


def test_a_model_saves_once_its_callable_is_replaced(path):
    model = GBDTRegressor(n_estimators=2, loss=lambda y, s: (s - y, np.ones_like(y))).fit(
        X, Y
    )
    expected = model.predict(X)
    save(model.set_params(loss="squared_error"), path)
    assert_array_equal(load(path).predict(X), expected)


def test_callbacks_are_named_and_can_be_removed(path):
    callback = callback_on_round_end(lambda fitted: False)
    model = FTRLRegressor().set_callbacks(callback).fit(X, Y)
    with pytest.raises(TypeError, match=r"callbacks.*set_callbacks\(\).*pickle"):
        save(model, path)
    save(model.set_callbacks(), path)
    assert_array_equal(load(path).coef_, model.coef_)


def test_metadata_requests_are_named(path):
    with config_context(enable_metadata_routing=True):
        model = FTRLRegressor().set_fit_request(sample_weight=True)
    with pytest.raises(TypeError, match=r"metadata requests.*pickle"):
        save(model, path)


def test_a_model_that_would_not_load_is_not_written(path):
    model = copy.copy(specimen("ftrl_regressor"))
    model._features = specimen("ftrl_hashed")._features
    with pytest.raises(ValueError, match="another number of features"):
        save(model, path)
    assert_untouched(path)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize(
    ("module", "step"), [(container, "_pieces"), (os, "fsync"), (os, "replace")]
)
def test_a_failure_at_any_step_changes_nothing(module, step, error, path, monkeypatch):
    def fail(*arguments):
        raise error

    model = specimen("gbdt_table")
    before = dict(vars(model))
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(module, step, fail)
        save(model, path)
    assert_untouched(path)
    assert {k: id(v) for k, v in vars(model).items()} == {
        k: id(v) for k, v in before.items()
    }


def test_running_out_of_room_changes_nothing(path):
    script = (
        "import resource, sys, sklearn_ftrl as sf\n"
        "save, sketch = sf.save, sf.QuantileSketch().update(range(1000))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))\n"
        "save(sketch, sys.argv[1])"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, path], capture_output=True, text=True
    )
    assert "File too large" in run.stderr
    assert_untouched(path)


def test_a_save_follows_links_and_keeps_permissions(path):
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    save(FTRLRegressor(beta=2.0), str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).beta == 2.0


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not a regular file"):
        save(FTRLRegressor(), tmp_path)
    with pytest.raises(ValueError, match="not a regular file"):
        save(FTRLRegressor(), f"{tmp_path}/folder/")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        save(FTRLRegressor(), tmp_path / "absent" / "a.model")
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")


def test_arrays_cross_in_pieces_and_arrive_ready_to_learn_in_place(path, monkeypatch):
    monkeypatch.setattr(container, "PIECE_BYTES", 24)
    save(specimen("ftrl_regressor"), path)
    state = load(path)._model.state
    assert_array_equal(state.cells, specimen("ftrl_regressor")._model.state.cells)
    assert state.can_learn_in_place
    assert state.cells.ctypes.data % 64 == 0


class Trickle(io.RawIOBase):
    """Like an unbuffered pipe, moves a few bytes at a time and cannot seek."""

    def __init__(self):
        self.content = bytearray()

    def write(self, data):
        self.content += bytes(data[:100])
        return min(100, len(data))

    def readinto(self, buffer):
        size = min(7, len(buffer), len(self.content))
        buffer[:size], self.content = self.content[:size], self.content[size:]
        return size


def test_models_follow_one_another_through_a_file_object(path):
    models, pipe = [specimen("ftrl_regressor"), specimen("gbdt_regressor")], Trickle()
    save(models[0], path)
    for model in models:
        save(model, pipe)
    assert pipe.content.startswith(path.read_bytes())
    for model in models:
        assert_array_equal(load(pipe).predict(X), model.predict(X))
    for content, fault in [(b"", "empty"), (path.read_bytes()[:-99], "ends too early")]:
        with pytest.raises(ValueError, match=f"damaged: it.*{fault}"):
            load(io.BytesIO(content))


def test_a_model_crosses_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(save, specimen("rprop_regressor"), tmp_path / "pipe")
        assert_array_equal(
            load(tmp_path / "pipe").predict(X), specimen("rprop_regressor").predict(X)
        )


def test_a_text_file_is_refused_with_the_right_mode(path):
    with path.open("r+") as file:
        with pytest.raises(TypeError, match="mode 'wb'"):
            save(FTRLRegressor(), file)
        with pytest.raises(TypeError, match="mode 'rb'"):
            load(file)
    assert_untouched(path)


def test_a_read_only_file_is_left_alone(path):
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*a\.model"):
        save(FTRLRegressor(), path)
    assert_untouched(path)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_replaced_file_keeps_its_owner(path):
    os.chown(path, 1234, 5678)
    save(FTRLRegressor(), path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_the_file_is_synced_and_then_its_folder(path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino)
    )
    save(FTRLRegressor(), path)
    assert synced == [path.stat().st_ino, path.parent.stat().st_ino]


def test_an_error_names_the_path_as_it_was_given(path, monkeypatch):
    def refuse(draft, target):
        raise PermissionError(errno.EACCES, "Permission denied", str(draft))

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.chdir(path.parent)
    with pytest.raises(PermissionError, match=r"Permission denied: 'a\.model'$"):
        save(FTRLRegressor(), "a.model")
