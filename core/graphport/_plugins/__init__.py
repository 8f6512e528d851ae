"""What plugins declare, how they are found, and what they are given."""
