from pathlib import Path

import numpy as np
import pytest

from pgmkit.stan_backend import Session, compile_program


@pytest.fixture(scope="session")
def code():
    return Path(__file__).with_name("normal.stan").read_text()


@pytest.fixture(scope="session")
def executable(code):
    return compile_program(code)


@pytest.fixture
def open_session(executable):
    def opened(**changes):
        data = {"N": 2, "location": [1.0, -2.0], "scale": [1.0, 3.0], "ceiling": np.inf}
        return Session(executable, data | changes)

    return opened


@pytest.fixture
def stan(open_session):
    with open_session() as session:
        yield session
