"""Replacements that rewrite what IR cannot say in one layer."""
