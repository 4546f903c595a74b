"""The servers behind the proxies. Each runs in its own process, so that it can crash."""
