"""What is fitted for one model, and where it is kept."""
