"""What development and tests need around the product."""
