"""Verify the first stage's best candidates of each site with a fine-tuned multilingual transformer."""
