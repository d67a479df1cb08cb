import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pgmkit.errors import SamplingError
from pgmkit.stan_backend import session, terminate_as_interrupt
from pgmkit.stan_backend.processes import Processes

ENDLESS = {"seed": 1, "draws": 2 * 10**6, "thin": 10**6, "step_size": 0.01}


def stan_processes():
    return [child for child in psutil.Process().children() if child.name() == "model"]


def run_and_then(stan, action):
    stan.nuts({}, **ENDLESS, on_iteration=lambda iteration: iteration == 3 and action())


@pytest.fixture(autouse=True)
def nothing_is_left_running():
    yield
    assert not stan_processes()


def test_stop_ends_every_thread_and_refuses_more(stan):
    started = threading.Barrier(3, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(run_and_then, stan, started.wait) for _ in range(2)]
        started.wait()
        assert len(stan_processes()) == 2
        stan.stop()
        assert not stan_processes()
    for call in (*(c.result for c in calls), lambda: stan.optimize({}, seed=1)):
        with pytest.raises(SamplingError, match="stopped"):
            call()
    assert not stan.folder.exists()


def test_leaving_the_block_at_any_moment_leaves_nothing(open_session):
    def restart_for_ever(stan, running):
        while True:
            stan.nuts({"s": 1.0}, seed=1, draws=2)
            running.set()

    for _ in range(20):
        running = threading.Event()
        with ThreadPoolExecutor(4) as pool, open_session() as stan:
            calls = [pool.submit(restart_for_ever, stan, running) for _ in range(4)]
            running.wait(60)
        assert {str(call.exception()) for call in calls} == {"Stan was stopped before it finished."}
        assert not stan.folder.exists()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cleans_up(open_session, sent):
    with pytest.raises(KeyboardInterrupt), terminate_as_interrupt(), open_session() as stan:
        run_and_then(stan, lambda: os.kill(os.getpid(), sent))
    assert not stan.folder.exists()
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_other_threads_leave_signals_alone():
    def handler():
        with terminate_as_interrupt():
            return signal.getsignal(signal.SIGTERM)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(handler).result() is signal.SIG_DFL


def test_a_killed_process_is_reported_and_the_session_goes_on(stan):
    with pytest.raises(SamplingError, match="killed by signal 9"):
        run_and_then(stan, lambda: stan_processes()[0].kill())
    assert len(stan.nuts({}, seed=1, draws=2).stats["lp"]) == 2


def test_an_error_in_the_callback_reaches_the_caller(stan):
    with pytest.raises(ZeroDivisionError):
        run_and_then(stan, lambda: 1 / 0)


@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_output_cut_short_is_blamed_on_the_disk(stan, monkeypatch, kept):
    read = session.read_table

    def read_truncated(path):
        os.truncate(path, int(path.stat().st_size * kept))
        return read(path)

    monkeypatch.setattr(session, "read_table", read_truncated)
    with pytest.raises(SamplingError, match=r"cut short.*may be full"):
        stan.nuts({}, seed=1, draws=100)


def test_a_childs_children_are_killed_too(tmp_path):
    processes, grandchildren = Processes(), []

    def stop(line):
        grandchildren.append(psutil.Process(int(line)))
        processes.stop()

    script = "import subprocess as s; p = s.Popen(['sleep', '600']); print(p.pid); p.wait()"
    with pytest.raises(SamplingError, match="stopped"):
        processes.run([sys.executable, "-u", "-c", script], tmp_path, stop)
    (sleeper,) = grandchildren
    psutil.wait_procs([sleeper], timeout=0.5)
    assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE
