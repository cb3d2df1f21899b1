"""The daemon: one process for each user, which keeps vaults in memory behind a JSON API."""
