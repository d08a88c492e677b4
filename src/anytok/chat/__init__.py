"""Conversations to ids, by the model's own Jinja template.

`messages` reads a conversation into the shape that the template's `habits` call for, and tags each of its texts.
`template` renders it in a metered sandbox that keeps the authorship of each character. From that, `losses` tells what
was left out, `rendering` lets only the template's own characters become control tokens, and `masks` finds the
assistant's tokens.
"""
