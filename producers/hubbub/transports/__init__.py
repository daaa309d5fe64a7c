"""How uploads reach the log: over HTTP through a gateway, or straight to Kafka."""
