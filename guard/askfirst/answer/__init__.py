"""The last stage of a turn: the reply, on its way out."""
