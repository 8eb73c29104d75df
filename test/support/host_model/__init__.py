"""A strict model of Ascend C for the host: `include` declares the API, `chip` checks and executes each call."""
