"""Reproductions of papers. Each TOML file here has one paper's protocol and published results."""
