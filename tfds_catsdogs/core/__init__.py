"""What every builder shares: files, pictures, labels, splits and the stored dataset."""
