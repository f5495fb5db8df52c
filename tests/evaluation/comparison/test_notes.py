from bugmill.evaluation.comparison.notes import merge_notes


def test_merge_notes_deduplicates_and_names_the_scope():
    notes = [
        (("A", "cnn"), ["Knows 1,200 words of glove.6B.", "Made up."]),
        (("A", "cnn"), ["Knows 950 words of glove.6B.", "Made up."]),
        (("A", "svm"), ["Made up."]),
    ]
    assert merge_notes(notes) == ["cnn: Knows 950 to 1,200 words of glove.6B.", "Made up."]
