"""The sampler's schedule: search, warm up, then draw in rounds until the draws are good enough."""

from dataclasses import dataclass, field, replace

import numpy as np

from pgmkit import convergence
from pgmkit.convergence import MIN_ESS
from pgmkit.mixing import Mixing, mixing
from pgmkit.sampling import modes
from pgmkit.sampling.adaptation import block_for, retuned, step_size_for, stride_for
from pgmkit.sampling.chain import MAX_DEPTH, SHORTEST_BLOCK, Stretch, Tuning, advance, joined
from pgmkit.sampling.curvature import metric_at
from pgmkit.sampling.mixture import Mixture
from pgmkit.sampling.progress import Progress
from pgmkit.sampling.workers import Workers

# Iterations that adapt the step size, that follow them, and the deepest tree, in each window.
_WINDOWS = ((10, 20, 6), (10, 30, 7), (0, 50, 8))
_LEARNING_DRAWS = 150  # from each chain, at most
_MOST_RESTARTS = 4
_CAUTIOUS_ACCEPT = (0.9, 0.95, 0.99)
_LONGEST_ROUND = 1_000
_MOST_KEPT = 30_000_000  # numbers; beyond that the draws are thinned
_FIRST_ROUND = 250
_TOGETHER = 10.0  # sds between chains whose average is still a typical point
_NEGLIGIBLE = 20.0  # log units below the best mode, where no chain starts
_NEGLIGIBLE_WITH_JUMPS = 200.0  # jumps carry a chain out of poor modes, so it may start lower
_WITHOUT_LEAPS = 1_500  # iterations still to come, beyond which starting again is quicker
_PATIENCE = 1_000  # draws, before chains in different modes are taken to stay there


@dataclass(frozen=True)
class Settings:
    seed: int
    chains: int
    draws: int | None
    max_iterations: int
    min_ess: int
    target_accept: float


@dataclass(eq=False)
class State:
    """All that a fit needs to go on. Arrays of draws are (chain, draw, ...)."""

    tuning: Tuning
    points: list[np.ndarray]
    search_drops: np.ndarray  # how far each distinct mode lies below the best
    rounds: int = 0
    restarts: int = 0
    warmup: int = 0
    iterations: int = 0  # that Stan wrote out, since warm-up
    divergences: int = 0
    thin: int = 1
    planned: int = 0  # iterations of the next round; 0 once finished
    draws: dict[str, np.ndarray] = field(default_factory=dict)
    stats: dict[str, np.ndarray] = field(default_factory=dict)


class Run:
    def __init__(self, workers: Workers, settings: Settings, progress: Progress) -> None:
        self.workers, self.settings, self.progress = workers, settings, progress
        self.variables = workers.target.variables
        self.mixing: Mixing | None = None  # of the final draws, if the stopping rule measured it
        self._width = sum(int(variable.free.sum()) for variable in self.variables)

    def warmed_up(self) -> State:
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, 0])
        self.progress.stage("searching for modes")
        found = modes.search(self.workers, 2 * settings.chains, rng)
        homes = found.within(_NEGLIGIBLE_WITH_JUMPS if self.workers.target.jump else _NEGLIGIBLE)
        homes = [homes[chain % len(homes)] for chain in range(settings.chains)]
        (starts,) = self.workers.map(modes.starts_near, [(found.metric, homes, rng)])
        drops = np.array([found.modes[0].log_density - mode.log_density for mode in found.modes])
        tuning = Tuning(found.metric, 0.1, settings.target_accept)
        state = State(tuning, starts, drops)
        self.progress.stage("warming up", settings.chains * sum(a + n for a, n, _ in _WINDOWS))
        for window in _WINDOWS[:-1]:
            stretches = self._learn(state, *window)
        if len(found.metric.leading):
            self._measure_leads(state, np.array([stretch.mean for stretch in stretches]))
        self._learn(state, *_WINDOWS[-1])
        self._begin(state)
        return state

    def next_round(self, state: State) -> None:
        settings = self.settings
        total = settings.draws or state.iterations + state.planned
        self.progress.stage("sampling", settings.chains * total, settings.chains * state.iterations)
        stretches = self._advance(state, state.planned)
        self._keep(state, stretches)
        shortfall = self._shortfall(state)
        if not self._restarted(state, stretches, shortfall):
            state.planned = self._next_length(state, shortfall)
        if shortfall * state.iterations > settings.max_iterations / 4:  # more jumps may help
            state.tuning = replace(state.tuning, block=max(state.tuning.block // 2, SHORTEST_BLOCK))

    def _advance(self, state: State, n_draws: int, *learning: int) -> list[Stretch]:
        state.rounds += 1
        rngs = np.random.default_rng([self.settings.seed, state.rounds]).spawn(len(state.points))
        pairs = zip(state.points, rngs, strict=True)
        calls = [(state.tuning, point, n_draws, rng, *learning) for point, rng in pairs]
        stretches = self.workers.map(advance, calls)
        state.points = [stretch.last for stretch in stretches]
        return stretches

    def _learn(self, state: State, n_adapting: int, n_draws: int, depth: int) -> list[Stretch]:
        state.tuning = replace(state.tuning, max_depth=depth, stride=1)
        stretches = self._advance(state, n_draws, n_adapting, min(n_draws, _LEARNING_DRAWS))
        stride, block = (rule(self.workers.target, stretches) for rule in (stride_for, block_for))
        block = SHORTEST_BLOCK if state.tuning.proposal else block
        tuning = retuned(state.tuning, stretches, self.workers.target.space)
        state.tuning = replace(tuning, max_depth=MAX_DEPTH, stride=stride, block=block)
        state.warmup += n_adapting + n_draws
        return stretches

    def _measure_leads(self, state: State, chain_means: np.ndarray) -> None:
        """Once more, among the draws: the mode can lie far from the posterior's mass."""
        old = state.tuning.metric
        if np.ptp(old.whiten(chain_means)[:, : len(old.shift)], axis=0).max() < _TOGETHER:
            metric = replace(metric_at(self.workers, chain_means.mean(axis=0)), scales=old.scales)
            state.tuning = replace(state.tuning, metric=metric)

    def _begin(self, state: State) -> None:
        """Count every iteration so far as warm-up."""
        state.warmup += state.iterations
        state.iterations, state.divergences, state.thin = 0, 0, 1
        state.draws, state.stats = {}, {}
        state.planned = min(_FIRST_ROUND, self.settings.draws or self._budget(state))

    def _keep(self, state: State, stretches: list[Stretch]) -> None:
        kept = slice(-state.iterations % state.thin, None, state.thin)
        state.iterations += state.planned
        state.divergences += sum(int(s.stats["diverging"].sum()) for s in stretches)
        for group in ("draws", "stats"):
            parts = [getattr(stretch, group) for stretch in stretches]
            new = {name: np.stack([part[name][kept] for part in parts]) for name in parts[0]}
            old = getattr(state, group)
            setattr(state, group, joined([old, new], axis=1) if old else new)
        n_kept = state.stats["lp"].shape[1]
        too_many = n_kept * self.settings.chains * self._width > _MOST_KEPT
        if too_many and n_kept >= 1_000 and not self.settings.draws:
            state.thin *= 2
            state.draws = {name: each[:, ::2].copy() for name, each in state.draws.items()}
            state.stats = {name: each[:, ::2].copy() for name, each in state.stats.items()}

    def _shortfall(self, state: State) -> float:
        self.mixing = found = mixing(convergence.free_columns(state.draws, self.variables))
        self.progress.report(found)
        return convergence.shortfall(found, self.settings.min_ess)

    def _restarted(self, state: State, stretches: list[Stretch], shortfall: float) -> bool:
        """Go back to warm-up if the sampler is badly tuned, and there is budget left for it."""
        settings, tuning = self.settings, state.tuning
        spent = state.warmup + state.iterations
        if state.restarts >= _MOST_RESTARTS or 2 * spent > settings.max_iterations:
            return False
        total = state.iterations * settings.chains
        is_last = state.iterations >= settings.draws if settings.draws else shortfall <= 1
        # A stray divergence early on may yet be diluted by the draws to come.
        allowed = convergence.MAX_DIVERGING * total + (0 if is_last else 2)
        cautious = [accept for accept in _CAUTIOUS_ACCEPT if accept > tuning.target_accept]
        diverges = state.divergences > allowed and cautious
        stalls = state.stats["accept_stat"].mean(axis=1).min() < tuning.target_accept - 0.25
        is_slow = state.iterations == _FIRST_ROUND and shortfall > 15 and state.restarts == 0
        needs_leaps = self._needs_leaps(state, shortfall)
        if not (diverges or stalls or needs_leaps or (is_slow and not self._are_apart(state))):
            return False
        accept = cautious[0] if diverges else tuning.target_accept
        state.tuning = replace(
            tuning, target_accept=accept, step_size=step_size_for(accept, stretches)
        )
        state.restarts += 1
        self.progress.stage("tuning again", settings.chains * _LEARNING_DRAWS)
        if needs_leaps:
            self._propose_from(state, stretches)
        newer = self._learn(state, 0, _LEARNING_DRAWS, MAX_DEPTH)
        if needs_leaps:  # these draws weigh the modes better, and the older ones miss none
            self._propose_from(state, [*newer, *newer, *stretches])
        self._begin(state)
        return True

    def _needs_leaps(self, state: State, shortfall: float) -> bool:
        """They cost more than NUTS does. A chain may also have found a mode that they miss."""
        if self.workers.target.leap is None or state.iterations < _FIRST_ROUND:
            return False
        if np.isinf(shortfall):  # one chain, or one that is stuck, says nothing of modes
            return False
        to_come = state.iterations * (shortfall * MIN_ESS / self.settings.min_ess - 1)
        return to_come > (self.settings.max_iterations if state.tuning.proposal else _WITHOUT_LEAPS)

    def _propose_from(self, state: State, stretches: list[Stretch]) -> None:
        seen = np.vstack([s.parameters[:: 1 + len(s.parameters) // 200] for s in stretches])
        rng = np.random.default_rng([self.settings.seed, state.rounds, 1])
        proposal = Mixture.fitted(seen, rng)
        state.tuning = replace(state.tuning, proposal=proposal, block=SHORTEST_BLOCK)

    def _next_length(self, state: State, shortfall: float) -> int:
        settings, done = self.settings, state.iterations
        if settings.draws:
            return min(settings.draws - done, _LONGEST_ROUND)
        if shortfall <= 1 or (done >= _PATIENCE and self._are_apart(state)):
            return 0
        wanted = 10 * round(done * np.clip(1.1 * shortfall - 1, 0.2, 1.5) / 10)
        return max(min(wanted, _LONGEST_ROUND, self._budget(state) - done), 0)

    def _budget(self, state: State) -> int:
        return self.settings.max_iterations // state.tuning.stride

    def _are_apart(self, state: State) -> bool:
        assert self.mixing is not None
        columns = convergence.free_columns(state.draws, self.variables)
        return bool(convergence.chain_modes(columns, self.mixing.rhat).any())
