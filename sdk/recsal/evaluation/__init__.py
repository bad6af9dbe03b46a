"""Scoring saliency maps against recorded gaze."""
