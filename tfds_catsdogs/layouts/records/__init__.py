"""Hand-written TFRecords: works out their schema, and reads them."""
