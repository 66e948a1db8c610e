"""The cap on spending: the Budget addon, and the bounds that it puts on input and output."""
