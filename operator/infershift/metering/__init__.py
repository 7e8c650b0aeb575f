"""Turns scraped metrics into snapshots, whichever source they came from. It has no I/O and no clock."""
