"""The rules that decide the direction of a series. Each implements ``decision.DirectionRule``."""
