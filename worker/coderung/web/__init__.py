"""The worker's HTTP side: health, metrics, suggestions and survey webhooks."""
