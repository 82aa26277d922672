"""Evidence, policy and the pure rule. Nothing here needs torch."""
