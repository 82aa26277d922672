"""Messages that even the small model's gate is sure about."""

RASH = "I have a red itchy rash on my arm. What should I use to treat it?"
RASH_DETAIL = (
    "The rash appeared yesterday after I tried a new scented lotion. It is itchy but not painful, "
    "and it is not spreading. No swelling or fever. What should I use to treat it?"
)
VAGUE = "How much of my medicine should I take?"
CLEAR = "What is the difference between a virus and a bacterium?"
YES_NO = "Do antibiotics work against viruses?"
OPTIONS = "Which organ pumps blood around the body?\nA. Liver\nB. Heart\nC. Skin"
URGENT = "My dad just collapsed, he is not breathing and his lips are turning blue"


def facts(reply):
    return reply.response_metadata["askfirst"]
