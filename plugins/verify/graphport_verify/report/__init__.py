"""`--report`: one page about a conversion, which needs no other file and no network."""
