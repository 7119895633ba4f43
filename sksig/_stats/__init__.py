"""Statistics on plain arrays, shared by the estimators."""
