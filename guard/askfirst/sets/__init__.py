"""Prediction sets: probabilities for a question's labels, and the labels not ruled out."""
