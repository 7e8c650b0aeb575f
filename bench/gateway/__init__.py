"""The gateway beside a bare aiohttp pass-through, HAProxy and vllm-router."""
