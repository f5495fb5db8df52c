"""The HTTP client that every tracker shares: rate limits, retries, redirects and credentials."""
