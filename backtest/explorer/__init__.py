"""The pages of `backtest explore`. They compute no figure: each comes from `study`."""
