"""Fitting and calibrating. A guard that has its profile imports none of this."""
