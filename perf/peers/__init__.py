"""Runs roikit's cases in the real engines, for the speed comparison and for the tests."""
