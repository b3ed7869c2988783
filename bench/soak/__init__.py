"""A long run under steady load, which fails if anything keeps growing."""
