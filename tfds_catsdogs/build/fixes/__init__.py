"""The corrections in `fixes=`."""
