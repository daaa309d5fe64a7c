"""Kind `itemset`: each device holds a set of values."""
