"""The standard operators, a module for each family. `graphport_ops` exports them all."""
