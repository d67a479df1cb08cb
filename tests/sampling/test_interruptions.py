"""Whatever stops a fit, no process stays, no file is damaged, and finished rounds are not lost."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import pgmkit as pk
from pgmkit.sampling import checkpoint, run
from pgmkit.sampling.sample import target_of
from pgmkit.stan_backend import compile_program
from tests.cases import case, disease_map, table

LONG_ROUND = re.compile(r"num_samples=\d{4}")
ENDLESS = {"seed": 1, "draws": 5_000_000, "progress": False}


@pytest.fixture(scope="module")
def model():
    model = disease_map(table(4))
    compile_program(target_of(model.bound).code)
    return model


@pytest.fixture(autouse=True)
def unfinished(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "cache_dir", lambda: tmp_path)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    return tmp_path / "unfinished"


def chains_of(parent):
    found = []
    for child in parent.children(recursive=True):
        try:
            found += [child] * bool(LONG_ROUND.search(" ".join(child.cmdline())))
        except psutil.Error:
            continue
    return found


def when_sampling(parent, action):
    """Act on a running chain, frozen so that it cannot end first."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for chain in chains_of(parent):
            try:
                chain.suspend()
                if chain.status() != psutil.STATUS_ZOMBIE:
                    action(chain)
                    return chain
            except psutil.Error:
                continue
        time.sleep(0.005)
    raise AssertionError("no chain started")


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda _: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt),  # as a notebook does
        (lambda chain: chain.kill(), pk.SamplingError),
    ],
)
def test_a_stopped_fit_leaves_no_process(model, action, error):
    me = psutil.Process()
    before = set(me.children())
    threading.Thread(target=when_sampling, args=(me, action), daemon=True).start()
    with pytest.raises(error):
        model.fit(**ENDLESS)
    assert set(me.children()) <= before


def test_a_signal_that_lands_on_another_thread_stops_the_fit(model):
    """The kernel may hand it to any thread, and only that one is woken."""
    me, stopped, had_to_wake = psutil.Process(), threading.Event(), threading.Event()

    def interrupt(chain):
        time.sleep(0.3)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        if not stopped.wait(20):
            had_to_wake.set()
            chain.kill()

    threading.Thread(target=when_sampling, args=(me, interrupt), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(**ENDLESS)
    stopped.set()
    assert not had_to_wake.is_set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_script_leaves_no_process_and_no_file(model, number, tmp_path):
    script = f"""
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from pgmkit.sampling import checkpoint; checkpoint.SECONDS_BETWEEN_SAVES = 1e9
from tests.cases import disease_map, table
disease_map(table(4)).fit(**{ENDLESS})"""
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, **options) as job:
        try:
            chain = when_sampling(psutil.Process(job.pid), lambda _: job.send_signal(number))
            assert b"KeyboardInterrupt" in job.communicate(timeout=120)[1]
        finally:
            job.kill()
    assert not chain.is_running()
    assert list(tmp_path.iterdir()) == []


def interrupt_third_round(model, monkeypatch, **options):
    """Returns the list that gains an entry for each round that is run from then on."""
    rounds, next_round = [], run.Run.next_round

    def counted(self, state):
        rounds.append(state.iterations)
        if len(rounds) == 3:
            raise KeyboardInterrupt
        next_round(self, state)

    monkeypatch.setattr(run.Run, "next_round", counted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(**options)
    return rounds


def test_an_interrupted_fit_resumes_to_the_same_draws(model, monkeypatch, unfinished):
    whole = model.fit(seed=1, draws=2_000)
    rounds = interrupt_third_round(model, monkeypatch, seed=1, draws=2_000)
    assert len(list(unfinished.iterdir())) == 1
    assert unfinished.stat().st_mode & 0o077 == 0
    resumed = model.fit(seed=1, draws=2_000)
    assert rounds[3] == rounds[2] > 0
    assert resumed.idata["posterior"].equals(whole.idata["posterior"])
    assert resumed.idata["sample_stats"].equals(whole.idata["sample_stats"])
    assert list(unfinished.iterdir()) == []


def test_a_fit_that_leaps_resumes_to_the_same_draws(monkeypatch):
    monkeypatch.setattr(run, "_WITHOUT_LEAPS", -1e9)
    model, options = case("county"), {"seed": 1, "chains": 2, "draws": 300}
    with pytest.warns(pk.ConvergenceWarning):
        whole = model.fit(**options)
    interrupt_third_round(model, monkeypatch, **options)
    with pytest.warns(pk.ConvergenceWarning):
        resumed = model.fit(**options)
    assert resumed.idata.attrs["leaps"] == 1
    assert resumed.idata["posterior"].equals(whole.idata["posterior"])


def test_other_data_and_damaged_files_start_afresh(model, monkeypatch, unfinished):
    rounds = interrupt_third_round(model, monkeypatch, draws=2_000)
    disease_map(table(4, seed=1)).fit(draws=2_000)
    assert rounds[3] == 0
    (left,) = unfinished.iterdir()
    left.write_bytes(left.read_bytes()[:5_000])
    n_rounds = len(rounds)
    model.fit(draws=2_000)
    assert rounds[n_rounds] == 0


def test_a_full_cache_does_not_end_the_fit(model, monkeypatch, unfinished):
    def full(path, **_):
        path.write_bytes(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(checkpoint.np, "savez", full)
    assert model.fit(seed=1).diagnostics.ok
    assert list(unfinished.iterdir()) == []
