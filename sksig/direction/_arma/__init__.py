"""Linear models of one series: ARMA for one channel, and a vector autoregression for several."""
