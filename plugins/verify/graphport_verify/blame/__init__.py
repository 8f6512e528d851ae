"""`--blame`: finding the node and the step at which a conversion goes wrong."""
