"""The HTTP server of `serve`: the JSON API and the web page."""
