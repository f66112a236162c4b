"""Repair may unwrap what the model wrote, and never change or add to it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.examples import COUNT, ROUTE, TOOLS, request
from tests.models.faults import as_code, as_xml
from xiao_hei_vln.models.parsing.repair import BadReply, find_call
from xiao_hei_vln.models.parsing.validation import validate
from xiao_hei_vln.models.replies import Reply
from xiao_hei_vln.models.request import ToolCall


def judge(**parts):
    """The call and its repairs, or None and the reason."""
    try:
        found = find_call(Reply("", **parts), [tool.name for tool in TOOLS])
        return validate(found, request()), found.repairs
    except BadReply as bad:
        return None, str(bad)


def envelope(call):
    return json.dumps({"name": call.name, "arguments": call.args})


words = st.text('ab 1{}[]",:\\é', max_size=12).map(str.strip)
counts = st.fixed_dictionaries({"value": st.integers(0, 1000), "rationale": words})
routes = st.fixed_dictionaries(
    {
        "speed": st.floats(-1e6, 1e6),
        "stops": st.integers(-999, 999),
        "careful": st.booleans(),
        "steps": st.lists(words, max_size=3),
    }
)
calls = st.one_of(
    st.builds(
        ToolCall, st.just(name), args.flatmap(lambda a: st.permutations([*a.items()])).map(dict)
    )
    for name, args in (("commit_count", counts), ("follow", routes))
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@given(calls)
def test_a_clean_call_passes_unchanged_and_unrepaired(call):
    assert judge(calls=[(call.name, call.args)]) == (call, [])
    assert judge(calls=[(call.name, json.dumps(call.args))]) == (call, [])


@given(calls)
def test_every_wrapping_gives_the_same_call_and_counts_as_a_repair(call):
    for parts in (
        {"calls": [(call.name, json.dumps(json.dumps(call.args)))]},
        {"calls": [(call.name, {**call.args, "mood": "good"})]},
        {"text": as_xml(call)},
        {"text": f"<think>Hmm.</think>\nHere it is: {as_xml(call)}"},
        {"text": f"<think>Hmm. {as_xml(call)}"},
        {"reasoning": f"Hmm. {as_xml(call)}"},
        {"text": f"<tool_call>{envelope(call)}</tool_call>"},
        {"text": f"```json\n{envelope(call)[:-1]}\n```"},
        {"text": f"I will call it now: {envelope(call)}"},
        {"text": f"[TOOL_CALLS] [{envelope(call)}]"},
        {"text": f'{{"tool_calls": [{{"type": "function", "function": {envelope(call)}}}]}}'},
        {"reasoning": envelope(call)},
        {"reasoning": f"Not {envelope(COUNT)}, but this.\n{envelope(call)}"},
        {"reasoning": f"So:\n```json\n{envelope(call)}\n```"},
        {"reasoning": f"So:\n```python\n{as_code(call)}\n```"},
        {"text": f"Calling it.\n```tool_code\n{as_code(call)}\n```\nDone."},
        {"text": f"<tool_code>\n  {as_code(call)}\n</tool_code>"},
        {"text": f"Calling it.\n{as_code(call)}"},
        {"text": f"[{as_code(call).removeprefix('print(default_api.')[:-1]}]"},
    ):
        found, repairs = judge(**parts)
        assert found == call
        assert repairs


@settings(max_examples=20)
@given(calls)
def test_no_cut_ever_changes_a_value_even_when_the_server_hides_it(call):
    arguments, xml, whole = json.dumps(call.args), as_xml(call), envelope(call)
    cuts = [{"calls": [(call.name, arguments[:end])]} for end in range(len(arguments))]
    cuts += [{"text": text[:end]} for text in (xml, whole) for end in range(len(text))]
    cuts += [{"reasoning": whole[:end]} for end in range(len(whole))]
    cuts += [{"text": as_code(call)[:end]} for end in range(len(as_code(call)))]
    for parts in cuts:
        assert judge(**parts)[0] in (None, call), parts


@given(calls)
def test_a_reply_known_to_be_cut_never_acts(call):
    assert judge(calls=[(call.name, call.args)], cut_off=True)[0] is None


@given(st.sampled_from([COUNT, ROUTE]), st.integers(0, 3), anything)
def test_any_value_is_refused_or_fits_the_schema(call, index, value):
    key = list(call.args)[index % len(call.args)]
    found, _ = judge(calls=[(call.name, {**call.args, key: value})])
    if found:
        assert type(found.args[key]) is type(call.args[key])
        json.dumps(found.args, allow_nan=False)


PIECES = ["<think>", "</think>", "<tool_call>", "<function=follow>", "<parameter=stops>", "```"]
PIECES += ["</parameter>", "</function>", '{"name":', '"arguments":', "[", "]", "}", '"', "1"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), anything, anything)
def test_noise_is_refused_with_a_reason(text, name, args):
    for parts in ({"text": text}, {"reasoning": text}, {"calls": [(name, args)]}):
        found, reason = judge(**parts)
        assert found is None
        assert reason


@pytest.mark.parametrize(
    "value", ["-1", "1058579624000000", "NaN", '"NaN"', "1e999", "true", "2.5", "null", '"two"']
)
def test_an_absurd_count_never_acts(value):
    found, reason = judge(calls=[("commit_count", f'{{"value": {value}, "rationale": ""}}')])
    assert found is None
    assert "value" in reason


def test_a_number_too_large_for_a_float_is_not_finite():
    assert judge(calls=[("follow", {**ROUTE.args, "speed": 10**400})])[0] is None


def test_a_whole_float_is_a_clean_integer():
    assert judge(calls=[("commit_count", {**COUNT.args, "value": 12.0})]) == (COUNT, [])


def test_a_call_that_was_only_considered_does_not_act():
    assert judge(reasoning=f"Maybe {as_xml(COUNT)} No, I should look again.")[0] is None
    assert judge(text=f"<think>{as_xml(COUNT)}</think>{as_xml(ROUTE)}")[0] == ROUTE
    for written in (envelope(COUNT), as_code(COUNT), f"```\n{as_code(COUNT)}\n```"):
        assert judge(reasoning=f"{written}\nNo, I should look again.")[0] is None
    assert judge(text=f"I could use {as_code(COUNT)}")[0] is None


def test_code_may_nest_objects_and_spell_constants_as_json_does():
    code = "api.report(boxes=[api.Box(corners=(1, -2), cut=false), {'cut': None}])"
    wanted = {"boxes": [{"corners": [1, -2], "cut": False}, {"cut": None}]}
    assert find_call(Reply("", text=code), ["report"]).args == wanted


@pytest.mark.parametrize("arguments", ["value=6 + 6", "value=len('ab')", "value=count", "12"])
def test_code_is_never_worked_out(arguments):
    assert judge(text=f"commit_count({arguments}, rationale='')")[0] is None


@pytest.mark.parametrize(
    "text",
    ["[" * 90_000, "<parameter=a>" * 7000, "```" * 30_000, "x" * 10**6, "follow(" * 9000],
    ids=len,
)
def test_degenerate_text_is_refused(text):
    assert judge(text=text)[0] is judge(text=f"<function=follow>{text}")[0] is None


OTHER_COUNT = ToolCall(COUNT.name, {**COUNT.args, "value": 3})


@pytest.mark.parametrize(
    "parts",
    [
        {"calls": [(COUNT.name, '{"value": 12, "value": 3, "rationale": ""}')]},
        {"calls": [(call.name, call.args) for call in (COUNT, OTHER_COUNT)]},
        {"text": as_xml(COUNT) + as_xml(OTHER_COUNT)},
        {"text": as_xml(COUNT).replace("</function>", "<parameter=value>3</parameter></function>")},
        {"text": f"[{envelope(COUNT)}, {envelope(OTHER_COUNT)}]"},
        {"text": f"{envelope(COUNT)[:-1]}, {envelope(OTHER_COUNT)[1:]}"},
    ],
)
def test_of_two_values_for_one_argument_neither_acts(parts):
    found, reason = judge(**parts)
    assert (found, "several times" in reason) == (None, True)


def test_a_key_that_is_repeated_with_the_same_value_loses_nothing():
    arguments = '{"value": 12, ' + json.dumps(COUNT.args)[1:]
    assert judge(calls=[(COUNT.name, arguments)])[0] == COUNT
