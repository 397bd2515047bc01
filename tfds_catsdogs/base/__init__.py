"""What every package needs: errors, messages, limits, threads, names, the ledger and files."""
