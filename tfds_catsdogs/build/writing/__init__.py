"""From planned items to a version folder."""
