"""One module for each group. Its `rows` yields the results; its jobs run in other processes."""
