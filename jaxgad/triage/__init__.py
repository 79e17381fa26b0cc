"""From scores to decisions: results, alerts, suggestions and reasons."""
