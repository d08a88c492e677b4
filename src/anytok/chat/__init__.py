"""Conversations to ids, by the model's own Jinja template.

`template` renders in a metered sandbox, keeping the `jinja.authorship` of each character. `rendering` lets only the
template's own characters become control tokens. `habits` tries the template on made-up messages, and `masks`
finds the assistant's tokens.
"""
