"""The Catalog: its entries, index and rankings, the modes, and keys and the claim."""
