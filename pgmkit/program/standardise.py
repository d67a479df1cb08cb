"""Sampling normal effects in units of their approximate posterior.

An effect is `sd * eps` with standard normal eps. If the data give it the precision h and the
location r, then eps is about Normal(h sd u^2 r, u), with u = 1 / sqrt(1 + h sd^2), and the sampler
works on z in `eps = h sd u^2 r + u z`. That is non-centred where the data are weak and centred
where they are strong, and it is an exact change of variables for any h >= 0 and r.
"""

import numpy as np


def posterior_width(sd: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(1 + precision * np.square(sd))


def posterior_pull(sd: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The mean of eps for each unit of r."""
    return precision * sd * np.square(posterior_width(sd, precision))


def stan_width(prefix: str, kind: str, sd: str, precision: str) -> str:
    """Declare `<prefix>_width`, u above, and add the Jacobian. All are of the Stan type `kind`."""
    return (
        f"{kind} {prefix}_width = inv_sqrt(1 + {precision} .* square({sd}));\n"
        f"log_density += sum(log({prefix}_width));\n"
    )


def stan_eps(prefix: str, kind: str, pull: str | None = None) -> str:
    """Declare `<prefix>_eps` from the width and `<prefix>_z`, and add its density.

    `pull` is the expression for sd * h * r, if there is a location.
    """
    z = f"({prefix}_z + {prefix}_width .* {pull})" if pull else f"{prefix}_z"
    flat = f"{prefix}_eps" if kind.startswith("vector") else f"to_vector({prefix}_eps)"
    return (
        f"{kind} {prefix}_eps = {prefix}_width .* {z};\nlog_density += -0.5 * dot_self({flat});\n"
    )


def stan_standard_normal(prefix: str, kind: str, sd: str, precision: str) -> str:
    """Both steps, for an effect without a location."""
    return stan_width(prefix, kind, sd, precision) + stan_eps(prefix, kind)
