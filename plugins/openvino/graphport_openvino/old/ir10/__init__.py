"""IR 10, which the runtimes of 2020 and 2021 read."""
