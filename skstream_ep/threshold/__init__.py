"""Turning scores into alerts, by a threshold that goes on learning."""
