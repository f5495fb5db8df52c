"""What a tracker's names mean. This is the only package that decides what is a bug, a fix, a duplicate, a
duplicate link or a bot.
"""

from bugmill.warehouse.vocabulary.mapping import Vocabulary, read_vocabulary

__all__ = ["Vocabulary", "read_vocabulary"]
