"""The queue, the dispatch rules and the accounts of a gateway. Synchronous, with no I/O and no clock."""
