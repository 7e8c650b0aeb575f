"""The `infershift` command."""
