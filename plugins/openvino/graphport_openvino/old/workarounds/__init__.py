"""What the old runtimes get wrong only for some data, or only beside other layers."""
