"""Generates the Grafana dashboards in json/. Run `make dashboards`."""
