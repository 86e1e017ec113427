"""The samplers' steps, the domains' geometry, and the online updates behind them."""
