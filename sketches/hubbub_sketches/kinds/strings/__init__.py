"""Kind `heavy_hitters`: frequent strings that nobody listed in advance."""
