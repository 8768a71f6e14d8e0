"""Finds whole stages in an exported model, and puts one of roikit's nodes in the place of each."""
