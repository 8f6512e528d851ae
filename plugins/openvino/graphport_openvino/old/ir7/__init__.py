"""IR 7, which the runtimes of 2020 read."""
