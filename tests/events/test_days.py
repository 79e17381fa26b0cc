"""A saved model, file after file: overlaps, gaps, late events and late labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxgad
from jaxgad import InputError

ENTITIES = ["user", "card", "device", "merchant"]
OPTIONS = [*(f"--entity={name}" for name in ENTITIES), "--event-column=payment"]
TABLE = jaxgad.card_payments(4000)
LABELS = TABLE.pop("label").set_axis(TABLE.payment)
PAST, TODAY, TOMORROW = TABLE[:3000], TABLE[3000:3200], TABLE[3200:3400]


def fit(table=PAST, **schema):
    graph = jaxgad.read_graph(table, schema=jaxgad.Schema(entities=ENTITIES, **schema))
    return jaxgad.Scout.pretrained().fit(graph, LABELS.to_numpy()[: len(table)])


@pytest.fixture(scope="module")
def model():
    return fit(event="payment")


def test_events_that_two_files_share_count_once(model):
    after_today = model.score(TODAY).detector
    result = after_today.score(TABLE[3100:3400])
    assert "had seen 100 of the events" in str(result.notes)
    np.testing.assert_array_equal(result.scores[100:], after_today.score(TOMORROW).scores)
    np.testing.assert_array_equal(result.scores[:100], model.score(TODAY).scores[100:])


def test_an_id_may_not_stand_for_two_events(model):
    with pytest.raises(InputError, match=r"seen the event .*2999.* with another time"):
        model.score(TABLE[2999:3100].assign(amount=1.5))


def test_without_ids_an_overlap_is_an_error(model):
    nameless = fit(ignore="payment")
    assert len(nameless.score(TODAY).scores) == 200
    with pytest.raises(InputError, match=r"might be counted twice.*--event-column"):
        nameless.score(TABLE[2900:3100])


def test_a_missing_file_is_told_and_can_come_later(model):
    early, third = model.score(TOMORROW), TABLE[3400:3600]
    assert "If a file is missing" in str(early.notes)
    late = early.detector.score(TODAY)
    assert "200 events came out of order" in str(late.notes)
    in_order = model.score(TABLE[3000:3600]).scores
    np.testing.assert_allclose(late.scores, in_order[:200], atol=1e-5)
    np.testing.assert_allclose(late.detector.score(third).scores, in_order[400:], atol=1e-5)


def test_events_from_before_the_kept_history_are_refused(model, tmp_path):
    next_year = TODAY.assign(time=TODAY.time + pd.Timedelta("365D"))
    model.score(next_year).detector.save(tmp_path)
    with pytest.raises(InputError, match="further back than the model's history"):
        jaxgad.load(tmp_path).score(TOMORROW)


def test_a_mistyped_year_costs_no_history(model, tmp_path):
    mistyped = TODAY.copy()
    mistyped.loc[3199, "time"] += pd.DateOffset(years=18)
    with pytest.raises(InputError, match=r"leap from 2024-.* to 2042-"):
        model.score(mistyped)
    model.score(mistyped[-1:]).detector.save(tmp_path)
    np.testing.assert_allclose(
        jaxgad.load(tmp_path).score(TODAY[:-1]).scores, model.score(TODAY[:-1]).scores, atol=1e-5
    )


def test_one_event_scores_alike_in_any_form(model, tmp_path):
    event = TODAY[TODAY.device.isna()][:1]
    event.to_csv(tmp_path / "one.csv", index=False)
    [record] = event.to_dict("records")
    as_text = {key: str(value) for key, value in record.items()} | {"device": pd.NA}
    scores = {
        model.score(each).scores.item() for each in (event, record, as_text, tmp_path / "one.csv")
    }
    assert len(scores) == 1


def test_respelled_ids_are_told(model):
    assert "No user of these" in str(
        model.score(TODAY.assign(user=TODAY.user.map("0{}".format))).notes
    )


def test_an_update_tells_of_a_gap_and_unused_labels_are_told(model, caplog):
    assert "If a file is missing" in str(model.update(TOMORROW, LABELS[:5]).score(TOMORROW).notes)
    model.score(TODAY).detector.score(TOMORROW, LABELS[3000:3200])
    assert "200 labels of earlier events count only with --update" in caplog.text


def test_a_revised_label_holds_from_its_own_date_on(model, tmp_path):
    cases = TODAY[:30]
    confirmed = pd.DataFrame({"event": cases.payment, "label": 1, "known_at": TODAY.time.max()})
    cleared = confirmed.assign(label=0, known_at=TOMORROW.time.max())
    later = pd.concat([TOMORROW, TABLE[3400:]])
    unrevised = model.update(TODAY, confirmed).score(later)
    for revised in [
        model.update(TODAY, pd.concat([cleared, confirmed])),
        model.update(TODAY, confirmed).update(TOMORROW, cleared),
        model.update(TODAY, cleared).update(TOMORROW, confirmed),
    ]:
        scores = revised.score(later).scores
        np.testing.assert_allclose(scores[:200], unrevised.scores[:200], atol=1e-5)
        assert (scores - unrevised.scores)[200:].min() < -0.5
        assert revised.known_cases(revised.read(cases)).tolist() == [0] * len(cases)
    with pytest.raises(InputError, match="both normal and anomalous"):
        revised.update(later, pd.concat([confirmed, confirmed.assign(label=0)]))


def test_the_cases_of_earlier_files_count_in_a_model_without_labels(scout):
    blind = scout.fit(
        jaxgad.read_graph(PAST, schema=jaxgad.Schema(entities=ENTITIES, event="payment"))
    )
    later, truth = TABLE[3000:], LABELS.to_numpy()[3000:]
    result = blind.update(later, LABELS[:3000]).score(later)
    assert "known cases lift" in str(result.notes) and not result.ranks_the_unusual
    assert (
        jaxgad.measure(result.scores, truth).auprc
        > jaxgad.measure(blind.score(later).scores, truth).auprc + 0.1
    )


def test_the_next_days_are_no_drift_but_other_amounts_are(model):
    assert "Drift" not in str(model.score(TODAY).notes)
    assert "Drift" in str(model.score(TODAY.assign(amount=TODAY.amount * 20)).notes)


def test_a_day_is_read_as_the_fitted_table_was():
    def typed(table):
        return table.assign(time=table.time.dt.strftime("%m/%d/%Y %H:%M:%S"))

    day = TODAY.assign(time=TODAY.time + pd.Timedelta("10D"))
    assert day.time.dt.day.max() <= 12
    model = fit(typed(PAST), event="payment")
    np.testing.assert_array_equal(model.score(typed(day)).scores, model.score(day).scores)


def test_a_model_without_labels_learns_from_its_first_update(scout):
    schema = jaxgad.Schema(entities=ENTITIES, event="payment")
    blind = scout.fit(jaxgad.read_graph(PAST, schema=schema))
    before, after = (
        jaxgad.measure(each.score(TABLE[3000:]).scores, LABELS.to_numpy()[3000:]).auprc
        for each in (blind, blind.update(PAST, LABELS[:3000]))
    )
    assert after > before + 0.2


def test_day_after_day_from_the_command(command, model):
    for name, table in [("past", PAST), ("today", TODAY), ("tomorrow", TOMORROW)]:
        table.to_csv(f"{name}.csv", index=False)
    LABELS[:3000].rename_axis("event").to_csv("labels.csv")
    LABELS[3000:3200].to_csv("late.csv")
    for arguments in [
        ["past.csv", *OPTIONS, "--labels=labels.csv", "--save-model=model"],
        ["today.csv", "--model=model", "--save-model=model"],
        ["tomorrow.csv", "--model=model", "--labels=late.csv", "--update", "--alerts=3"],
    ]:
        status, _, err = command("score", *arguments, "--out=scores.csv")
        assert status == 0 and "too few" not in err, err
    found = pd.read_csv("scores.csv", index_col="event")
    expected = model.update(TODAY, LABELS[3000:3200]).score(TOMORROW).scores
    np.testing.assert_allclose(found.score[TOMORROW.payment], expected, atol=1e-5)
    assert found.flag.sum() == found.reason.notna().sum() == 3
    assert jaxgad.load("model").state.history.size == 3400


def test_a_model_in_format_3_gives_its_scores():
    folder = Path(__file__).parents[1] / "fixtures" / "events-format-3"
    scores = jaxgad.load(folder / "scout").score(folder / "today.csv").scores
    expected = pd.read_csv(folder / "scout.csv").sort_values("event").score
    np.testing.assert_allclose(scores, expected, atol=1e-4)
