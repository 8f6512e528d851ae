"""A model in its own format's terms, and the extractors that translate its nodes."""
