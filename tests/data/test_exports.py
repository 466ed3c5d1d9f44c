import json

import pandas as pd
import pytest

import bayes_raters as br

BATCH = {
    "HITId": ["h1", "h1", "h2", "h2"],
    "Reward": "$0.10",
    "WorkerId": ["w1", "w2", "w1", "w2"],
    "AssignmentStatus": ["Approved", "Submitted", "Approved", "Rejected"],
    "SubmitTime": "Mon Mar 04 02:30:00 PST 2024",
    "WorkTimeInSeconds": [10, 20, 30, 40],
}
MOODS = ["glad", "sad", "sad", "glad"]
TEXTS = ["first", "first", "second", "second"]


@pytest.fixture
def batch(write):
    return lambda columns: write(pd.DataFrame(BATCH | columns).to_csv(index=False))


def rows(data):
    return data.to_frame()[["item", "rater", "label"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "answers",
    [
        {"Answer.mood.label": MOODS, "Answer.comments": ["fun", None, None, None]},
        {f"Answer.mood.{mood}": [m == mood for m in MOODS] for mood in ("glad", "sad")},
        {"Answer.taskAnswers": [json.dumps([{"mood": {"label": m}}]) for m in MOODS]},
        {
            "Answer.taskAnswers": [
                json.dumps([{"mood": {"glad": m == "glad", "sad": m == "sad"}}]) for m in MOODS
            ]
        },
    ],
)
def test_mturk_with_one_answer_a_hit(batch, answers):
    data = br.read_ratings(batch({"Input.text": TEXTS, "Input.hint": [1, 1, 2, 2]} | answers))
    assert rows(data) == [["h1", "w1", "glad"], ["h1", "w2", "sad"], ["h2", "w1", "sad"]]
    assert data.seconds.tolist() == [10, 20, 30]
    assert data.timestamp.tolist() == [1709548200] * 3
    assert data.item_table.text.tolist() == ["first", "second"]
    assert data.item_table.table.columns.empty


def test_mturk_inputs_give_the_ids_and_chosen_features(batch):
    path = batch({"Input.id": [5, 5, 6, 6], "Input.size": [1, 1, 2, 2], "Answer.mood": MOODS})
    table = br.read_ratings(path, feature_columns=["Input.size"]).item_table.table
    assert table.to_dict() == {"size": {5: 1, 6: 2}}


def test_mturk_batches_may_be_concatenated():
    first = pd.DataFrame(BATCH | {"Answer.mood": MOODS})
    data = br.read_ratings(pd.concat([first, first.assign(HITId=first["HITId"] + "b")]))
    assert data.items.tolist() == ["h1", "h2", "h1b", "h2b"]


def test_mturk_with_numbered_answers(batch):
    columns = {"Input.text_1": TEXTS, "Input.text_2": ["p", "p", "q", "q"]}
    data = br.read_ratings(batch(columns | {"Answer.mood_1": MOODS, "Answer.mood_2": "sad"}))
    assert rows(data)[:3] == [["h1/1", "w1", "glad"], ["h1/2", "w1", "sad"], ["h1/1", "w2", "sad"]]
    assert data.item_table.text.tolist() == ["first", "p", "second", "q"]
    assert data.seconds.tolist() == [5, 5, 10, 10, 15, 15]


def test_mturk_with_answers_named_by_id(batch):
    inputs = {"Input.doc0": [70, 70, 80, 80], "Input.doc1": [80, 80, 80, 80]}
    data = br.read_ratings(
        batch(inputs | {"Answer.70": [1, 2, None, None], "Answer.80": [3, 4, 5, 1]})
    )
    assert rows(data) == [[70, "w1", 1], [80, "w1", 3], [70, "w2", 2], [80, "w2", 4], [80, "w1", 5]]


def test_mturk_with_several_questions_asks_which(batch):
    path = batch({"Input.text": TEXTS, "Answer.Q1": MOODS, "Answer.Q2": [1, 2, 3, 4]})
    with pytest.raises(br.InputError, match=r"--label.*'Answer.Q1', 'Answer.Q2'"):
        br.read_ratings(path)
    assert br.read_ratings(path, label="q2").labels.tolist() == [1, 2, 3]


@pytest.mark.parametrize("ids", [{"ASSIGNMENT:task_id": ["a", "b", "a", "b"]}, {}])
def test_toloka_keeps_finished_work_and_control_answers(write, ids):
    columns = {
        "INPUT:image": ["a", "b", "a", "b"],
        "OUTPUT:result": ["cat", "dog", "dog", None],
        "GOLDEN:result": ["cat", None, "cat", None],
        "ASSIGNMENT:worker_id": ["w1", "w1", "w2", "w3"],
        "ASSIGNMENT:status": ["APPROVED", "APPROVED", "REJECTED", "EXPIRED"],
        "ASSIGNMENT:started": "2024-03-04T10:29:00.000",
        "ASSIGNMENT:submitted": "2024-03-04T10:30:00.000",
    }
    data = br.read_ratings(
        write(pd.DataFrame(columns | ids).to_csv(sep="\t", index=False), "a.tsv")
    )
    assert rows(data) == [["a", "w1", "cat"], ["b", "w1", "dog"]]
    assert data.gold.tolist() == [0, -1]
    assert (data.seconds.tolist(), data.timestamp.tolist()) == ([30, 30], [1709548200] * 2)
    assert not data.item_table.has_features


def annotation(who, cancelled=False, **controls):
    results = [
        {"from_name": name, "type": kind, "value": {kind: value}}
        for name, (kind, value) in controls.items()
    ]
    region = {"from_name": "span", "type": "choices", "value": {"start": 0, "choices": ["x"]}}
    times = {"lead_time": 4.5, "created_at": "2024-03-04T10:30:00Z"}
    return {"completed_by": who, "was_cancelled": cancelled, "result": [region, *results], **times}


@pytest.fixture
def project(write):
    def project(*annotations):
        tasks = [{"id": 9, "data": {"text": "hello"}, "annotations": annotations}]
        return write(json.dumps(tasks), "project.json")

    return project


def test_label_studio_choices_and_ratings(project):
    first = annotation({"id": 1, "email": "a@example.com"}, mood=("choices", ["glad"]))
    data = br.read_ratings(project(first, annotation(2, True, mood=("choices", ["sad"]))))
    assert rows(data) == [[9, "a@example.com", "glad"]]
    assert (data.seconds.tolist(), data.timestamp.tolist()) == ([4.5], [1709548200])
    assert data.item_table.text.tolist() == ["hello"]
    path = project(annotation(1, mood=("choices", ["glad"]), stars=("rating", 4)))
    with pytest.raises(br.InputError, match=r"--label.*'mood', 'stars'"):
        br.read_ratings(path)
    assert rows(br.read_ratings(path, label="stars")) == [[9, 1, 4]]


def test_label_studio_multiple_choices_are_asked_one_at_a_time(project):
    path = project(
        annotation(1, tags=("taxonomy", [["pet", "cat"], ["place", "home"]])),
        annotation(2, tags=("taxonomy", [["pet", "dog"]])),
    )
    with pytest.raises(br.InputError, match=r"several labels.*'tags/pet', 'tags/place/home'"):
        br.read_ratings(path)
    assert rows(br.read_ratings(path, label="pet")) == [[9, 1, "cat"], [9, 2, "dog"]]
    assert rows(br.read_ratings(path, label="place/home")) == [[9, 1, True], [9, 2, False]]


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("mturk_batch_results.csv", {}, (987, 199, 16, 5)),
        ("toloka_assignments.tsv", {}, (494, 150, 34, 4)),
        ("label_studio.json", {"label": "Suspect/Arrested"}, (84, 28, 3, 2)),
        ("wide_sheet.xlsx", {}, (120, 30, 4, 4)),
    ],
)
def test_real_exports_give_every_answer_and_the_text(shared, name, options, shape):
    data = br.read_ratings(shared / "exports" / name, **options)
    assert (len(data), len(data.items), len(data.raters), len(data.labels)) == shape
    assert data.item_table.text.str.len().min() > 0
    assert data.item_table.table.columns.empty
