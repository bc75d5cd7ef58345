"""Turns files of results into the tables and charts of the manual."""
