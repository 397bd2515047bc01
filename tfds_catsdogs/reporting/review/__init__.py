"""The report as a page in which people review the findings, and choose fixes."""
