"""Reading files of comments: the streaming layer, and the labelled files built on it."""
