"""The Hubbub service: gateway, aggregator and API over a log and a store."""
