"""Rolling-origin backtests: fit the past, forecast what came next, and score it."""

from pgmkit.backtesting.run import Backtest, backtest

__all__ = ["Backtest", "backtest"]
