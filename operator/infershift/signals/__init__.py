"""Turns what gateways and pods report into the policy's observation."""
