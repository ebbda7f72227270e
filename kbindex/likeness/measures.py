"""The columns that `comparing` fills in. They stand apart, so that naming one does not import numba."""

# "Ours" is the name that was asked, and "theirs" the KB's.
MEASURES = (
    *("trigrams", "our_trigrams", "their_trigrams", "letters", "few_edits", "same_letters", "codes_agree"),
    *("our_words", "our_worst_word", "our_worst_share", "our_first_word", "our_last_word", "our_same_words"),
    *(
        "their_words",
        "their_worst_word",
        "their_worst_share",
        "their_first_word",
        "their_last_word",
        "their_same_words",
    ),
)
WORD_MEASURES = 6
