"""The two papers' experiments and question variants, on any model."""
