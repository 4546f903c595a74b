"""A long run of calls through both proxies while their servers, their clients and the disk fail."""
