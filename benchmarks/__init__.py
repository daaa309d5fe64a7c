"""Every figure in the docs. Speeds are ratios to a peer or a bare limit, taken in one run."""
