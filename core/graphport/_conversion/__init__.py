"""One run, from the source file to the output."""
