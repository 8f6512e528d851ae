"""Making inputs that both models accept."""
