"""Passes that are there only because OpenVINO's CPU plugin gets something wrong."""
