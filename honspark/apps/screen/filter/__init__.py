"""The prefilter: estimates from a page's raw bytes the probability that its site is about health."""
