"""Several questions in one table, and sets of tags."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_raters as br

WIDE = pd.DataFrame(
    {
        "item": list("aabb"),
        "rater": ["ann", "bob"] * 2,
        "clarity": [1, 2, 3, 3],
        "tone": ["kind", "rude", "rude", None],
    }
)
LONG = WIDE.melt(["item", "rater"], var_name="aspect", value_name="label")
ANSWERS = {"clarity": [1, 2, 3, 3], "tone": ["kind", "rude", "rude"]}
FORMS = {
    "a column of questions": (LONG, {"question": "aspect"}),
    "a column for each": (WIDE, {"label": ["clarity", "tone"]}),
    "a column for each rater": (
        LONG.pivot(index=["item", "aspect"], columns="rater", values="label").reset_index(),
        {"question": "aspect", "rater_columns": ["ann", "bob"]},
    ),
}
forms = pytest.mark.parametrize(("table", "options"), FORMS.values(), ids=FORMS)


def answers(questions):
    return {name: data.labels[data.label].tolist() for name, data in questions.items()}


def gold(questions):
    return {
        name: {
            item: data.labels[known]
            for item, known in zip(data.items, [] if data.gold is None else data.gold, strict=False)
            if known >= 0
        }
        for name, data in questions.items()
    }


@forms
def test_each_question_has_its_own_labels_from_a_file_or_a_frame(table, options, write):
    for source in (table, write(table.to_csv(index=False))):
        questions = br.read_ratings(source, **options)
        assert isinstance(questions, br.Questions)
        assert answers(questions) == ANSWERS
        assert all(not data.item_table.has_features for data in questions.values())


@forms
def test_types_and_orders_reach_the_right_questions(table, options):
    def types(**more):
        return [q.label_type for q in br.read_ratings(table, **options, **more).values()]

    assert types(label_type={"Clarity": "continuous"}) == ["continuous", "nominal"]
    assert types(order=["rude", "kind"]) == ["nominal", "ordinal"]
    assert types(order={"tone": ["rude", "kind"]}, label_type="ordinal") == ["ordinal"] * 2
    with pytest.raises(br.InputError, match=r"question 'tone'.*'kind' is not a plain number"):
        types(label_type="continuous")
    with pytest.raises(br.InputError, match=r"question 'tone'.*'rude' is not in the order"):
        types(order=["rood", "kind"])
    with pytest.raises(br.InputError, match="'tune', which is no question"):
        types(label_type={"tune": "ordinal"})


@forms
@pytest.mark.parametrize(
    "known",
    [
        {"item": ["a", "b"], "clarity": [2, None], "tone": ["kind", "rude"]},
        {
            "item": list("aab"),
            "question": ["clarity", "tone", "tone"],
            "label": [2, "kind", "rude"],
        },
    ],
)
def test_gold_says_which_question_it_answers(table, options, known):
    questions = br.read_ratings(table, gold=pd.DataFrame(known), **options)
    assert gold(questions) == {"clarity": {"a": 2}, "tone": {"a": "kind", "b": "rude"}}
    with pytest.raises(br.InputError, match="does not say which of the questions"):
        br.read_ratings(table, gold={"a": 2}, **options)


def test_gold_need_not_name_questions_that_share_no_item():
    apart = LONG.assign(item=LONG["item"] + LONG["aspect"].str[0])
    known = pd.DataFrame({"item": ["ac", "bt"], "label": [2, "rude"]})
    questions = br.Ratings.from_long(apart, question="aspect", gold=known)
    assert gold(questions) == {"clarity": {"ac": 2}, "tone": {"bt": "rude"}}


def test_gold_of_no_named_question_is_not_given_to_all(caplog):
    items = pd.DataFrame({"item": ["a", "b"], "size": [3, 4], "gold": [1, 3]})
    questions = br.Ratings.from_long(WIDE.assign(gold=3), label=["clarity", "tone"], items=items)
    assert gold(questions) == {"clarity": {}, "tone": {}}
    assert caplog.text.count("does not say which question") == 2
    assert questions["tone"].item_table.table is questions["clarity"].item_table.table


def test_questions_are_a_read_only_mapping_with_joined_tables():
    questions = pickle.loads(pickle.dumps(br.Ratings.from_long(LONG, question="aspect")))
    frame = questions.to_frame()
    assert frame.columns.tolist() == ["question", "item", "rater", "label"]
    assert answers(br.Ratings.from_long(frame, question="question")) == ANSWERS
    assert questions.design().loc[("tone", "ratings"), "value"] == "3"
    assert "Question 'tone'\nRatings" in repr(questions)
    assert list(questions.select(["tone"])) == ["tone"]
    with pytest.raises(KeyError, match="'clarity', 'tone'"):
        questions["tune"]
    with pytest.raises(TypeError):
        questions["new"] = questions["tone"]
    assert "<b>" not in br.Questions({"<b>": questions["tone"]})._repr_html_()


def test_the_reader_offers_a_question_for_a_column_that_tells_repeats_apart():
    with pytest.raises(br.InputError, match="question='aspect'"):
        br.Ratings.from_long(LONG.assign(label=range(8)))


def test_a_question_is_one_in_any_letter_case_and_cannot_be_blank():
    table = LONG.assign(aspect=["Clarity ", *LONG["aspect"][1:]])
    assert answers(br.Ratings.from_long(table, question="aspect")) == ANSWERS
    with pytest.raises(br.InputError, match=r"row 0.*the question is blank"):
        br.Ratings.from_long(LONG.assign(aspect=[None, *LONG["aspect"][1:]]), question="aspect")


def test_an_export_gives_several_questions():
    path = Path(__file__).parent / "cases" / "mturk_two_questions.csv"
    questions = br.read_ratings(path, label=["Answer.q1", "Answer.q2"])
    for name, data in questions.items():
        assert data.to_frame().equals(br.read_ratings(path, label=name).to_frame())


TAGS = {"pii": [True, False, False, False], "spam": [True, True, False, True]}
IDS = ["a,ann", "a,bob", "b,ann", "b,bob"]


def rows(heading, *cells):
    lines = (f"{ids},{cell}" for ids, cell in zip(IDS, cells, strict=True))
    return "\n".join([f"item,rater,{heading}", *lines])


SETS = {
    "semicolons": rows("label", "spam; pii", "Spam", "", "spam"),
    "bars": rows("tags", "pii|spam|pii", "spam", "", "spam"),
    "commas": rows("label", '"pii, spam"', "spam", "", "spam"),
    "doccano's marks": rows("label", "pii#spam", "spam", "", "spam"),
    "lists": rows("labels", "\"['pii', 'spam']\"", "['spam']", "[]", '"[""spam""]"'),
    "checkboxes": rows("tag_pii,tag_spam", "1,1", "0,1", "0,0", "0,1") + "\nc,ann,,",
    "crosses": rows("pii,spam", "x,x", ",x", ",", ",X"),
    "ticked as named": rows("pii,spam", "pii,spam", ",spam", ",", ",spam"),
    "a row per tag": rows("tag", "pii\na,ann,spam", "spam", "", "spam") + "\nc,ann,NA",
    "a column per rater": "item,ann,bob,cy\na,pii;spam,spam,\nb,[],spam,\n",
    "a row per item": 'item,annotators,labels\na,"[""ann"",""bob""]","[[""pii"",""spam""],'
    '[""spam""]]"\nb,"[""ann"",""bob""]","[[],[""spam""]]"\n',
}


@pytest.mark.parametrize("text", SETS.values(), ids=SETS)
def test_a_set_is_a_yes_or_no_question_for_each_tag(text, write):
    questions = br.read_ratings(write(text), label_type="set")
    assert answers(questions) == TAGS
    assert dict(questions.sets) == {"all tags": ("pii", "spam")}
    for data in questions.values():
        assert data.labels.tolist() == [False, True]
        assert (data.to_frame()["item"] + "," + data.to_frame()["rater"]).tolist() == IDS


@pytest.mark.parametrize("kind", [list, tuple, set, np.array])
def test_a_frames_cells_may_be_any_collection(kind):
    cells = [kind(tags) for tags in (["pii", "spam"], ["spam"], [], ["spam"])]
    table = WIDE[["item", "rater"]].assign(label=cells)
    assert answers(br.Ratings.from_long(table, label_type="set")) == TAGS


def test_label_studios_choices_are_a_set(write):
    def annotation(who, tags):
        chosen = [{"from_name": "why", "value": {"choices": tags}}]
        return {"completed_by": who, "result": chosen if tags else []}

    tasks = [
        {"id": n, "data": {}, "annotations": [annotation(1, one), annotation(2, two)]}
        for n, (one, two) in enumerate([(["pii", "spam"], ["spam"]), ([], ["spam"])])
    ]
    assert answers(br.read_ratings(write(json.dumps(tasks), "t.json"), label_type="set")) == TAGS


def test_a_blank_is_the_empty_set_with_a_warning_unless_it_is_said_to_be_missing(write, caplog):
    path = write(SETS["semicolons"])
    br.read_ratings(path, label_type="set")
    assert "1 row with a blank label, read as choosing no tag" in caplog.text
    assert len(br.read_ratings(path, label_type="set", missing="")["spam"]) == 3


def test_a_second_whole_set_is_a_repeat_and_a_tag_may_hold_a_comma(write):
    text = rows("label", '"hate, abuse;C#"', "C#", "C#", "C#") + "\na,ann,C#"
    found = answers(br.read_ratings(write(text), label_type="set"))
    assert found == {"C#": [True] * 5, "hate, abuse": [True, False, False, False, False]}


def test_order_lists_tags_that_no_one_chose_and_refuses_others(write):
    path = write(SETS["bars"])
    found = answers(br.read_ratings(path, label_type="set", order=["spam", "scam", "pii"]))
    assert list(found.items()) == [
        ("spam", TAGS["spam"]),
        ("scam", [False] * 4),
        ("pii", TAGS["pii"]),
    ]
    with pytest.raises(br.InputError, match=r"row 2, column 'tags'.*'pii' is not in the order"):
        br.read_ratings(path, label_type="set", order=["spam"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (rows("pii,spam", "1,1", "0,", "0,0", "0,1"), {}, r"row 3.*label=\['pii', 'spam'\]"),
        (rows("pii,spam", "1,2", "0,1", "0,0", "0,1"), {"label_columns": ["pii", "spam"]}, "'2'"),
        (rows("label", "", "", "", ""), {}, "has no tag"),
        ("item,pii,spam\na,1,2\n", {"layout": "vote-counts"}, "do not show sets"),
    ],
)
def test_doubtful_sets_are_refused(text, options, message, write):
    with pytest.raises(br.InputError, match=message):
        br.read_ratings(write(text), label_type="set", **options)


@pytest.mark.parametrize(
    "text",
    [
        "item,label\na,pii;spam\nb,spam\n",
        "item,label\na,pii\na,spam\nb,spam\n",
        "item,pii,spam\na,1,1\nb,0,1\n",
        "item,label,present\na,pii,1\na,spam,1\nb,pii,0\nb,spam,1\n",
    ],
)
def test_gold_sets_are_gold_for_each_tag(text, write):
    questions = br.read_ratings(write(SETS["bars"]), label_type="set", gold=write(text, "g.csv"))
    assert gold(questions) == {"pii": {"a": True, "b": False}, "spam": {"a": True, "b": True}}


def test_gold_sets_may_be_a_mapping_or_a_column_of_the_ratings(write):
    right = {"pii": {"a": True}, "spam": {"a": False}}
    given = br.read_ratings(write(SETS["bars"]), label_type="set", gold={"a": ["pii"]})
    text = rows("label,gold", "pii;spam,pii", "spam,pii", "[],", "spam,")
    assert gold(given) == gold(br.read_ratings(write(text), label_type="set")) == right


def test_one_of_several_questions_may_be_a_set():
    table = WIDE.assign(why=["pii;spam", "spam", "[]", "spam"], trial=range(4))
    options = {"label_type": {"why": "set"}, "rating_columns": "trial"}
    questions = br.Ratings.from_long(
        table.drop(columns="tone"), label=["clarity", "why"], **options
    )
    assert list(questions) == ["clarity", "why/pii", "why/spam"]
    assert dict(questions.sets) == {"why": ("why/pii", "why/spam")}
    assert questions["why/pii"].rating_table["trial"].tolist() == [0, 1, 2, 3]


def test_real_sets_match_their_text(shared):
    path = shared / "medical_relations" / "ratings.csv"
    expected = pd.read_csv(path)["label"].str.get_dummies("|").astype(bool)
    assert answers(br.read_ratings(path, label_type="set")) == expected.to_dict("list")
