"""The stored record of a run: its ledger, its summary and the folder that holds them."""
