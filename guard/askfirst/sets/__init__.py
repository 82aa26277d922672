"""Prediction sets: the label space of each question, its probabilities and their calibration."""
