"""Makers of the input files. None of them uses tfmsg."""
