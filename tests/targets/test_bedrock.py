import boto3
import pytest

from digline.core import RefusedError
from digline.core.output import answer_of
from digline.core.replies import BEDROCK_FINISHES as FINISHES
from digline.run import Case
from digline.targets import Completion, Usage, free
from digline_bedrock import BedrockCallFailed, BedrockJudge, BedrockTarget
from targets.mock_apis import Answer, bedrock_reply

CASE = Case("a", {"q": "?"})
FREE = free("m")


def test_the_request_and_the_reply(server, prompt):
    blocks = [
        {"reasoningContent": {"reasoningText": {"text": "hm"}}},
        {"text": "a"},
        {"toolUse": {"toolUseId": "1", "name": "f", "input": {"x": 1}}},
    ]
    usage = {
        "inputTokens": 9,
        "outputTokens": 5,
        "cacheReadInputTokens": 3,
        "cacheWriteInputTokens": 2,
    }
    server.answers(
        bedrock_reply("", "tool_use", output={"message": {"content": blocks}}, usage=usage)
    )
    options = {"system": "s", "temperature": 0, "additional_request_fields": {"top_k": 1}}
    response = BedrockTarget(prompt, "m", 9, region="eu-west-1", pricing=FREE, **options)(CASE)
    (post,) = server.posts
    assert post.path == "/model/m/converse"
    assert "/eu-west-1/" in post.headers["Authorization"]
    assert post.json == {
        "messages": [{"role": "user", "content": [{"text": "Question: ?"}]}],
        "inferenceConfig": {"maxTokens": 9, "temperature": 0},
        "system": [{"text": "s"}],
        "additionalModelRequestFields": {"top_k": 1},
    }
    assert (response.output, response.usage) == ("a", Usage(9, 5, 3, 2))
    assert (response.metadata["finish"], response.metadata["tools"]) == ("tool_use", ["f"])


def test_a_given_client_brings_its_region_and_bears_threads():
    client = boto3.Session().client("bedrock-runtime", "eu-west-3")
    judge = BedrockJudge("amazon.nova-lite-v1:0", client=client)
    assert (judge.config["region"], judge.concurrent, judge.priced) == ("eu-west-3", True, True)
    reasons = set(client.meta.service_model.shape_for("StopReason").enum)
    # The oldest boto3 that is allowed does not list this one, but passes it on.
    assert set(FINISHES) <= reasons | {"model_context_window_exceeded"}
    for reason in reasons - set(FINISHES):
        with pytest.raises(ValueError, match="generation failed"):
            answer_of(Completion("x", None, "other", reason))


def test_the_region_may_come_from_the_profile_but_must_come(monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(RefusedError, match="needs a region"):
        BedrockJudge("m").preflight()
    (tmp_path / "aws-config").write_text("[default]\nregion = eu-north-1\n", encoding="utf-8")
    assert BedrockJudge("m").config["region"] == "eu-north-1"
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    assert BedrockJudge("m").config["region"] == "eu-west-2"


def test_what_a_guardrail_says_and_what_is_cited_are_the_answer(server, prompt):
    cited = [{"text": "a"}, {"citationsContent": {"content": [{"text": "b"}]}}]
    blocked = bedrock_reply("Not that.", "guardrail_intervened")
    server.answers(blocked, bedrock_reply("", output={"message": {"content": cited}}))
    target = BedrockTarget(prompt, "m", 9, pricing=FREE)
    assert (target(CASE).output, target(CASE).output) == ("Not that.", "ab")


def test_an_error_names_no_account(server):
    message = "User: arn:aws:iam::123456789012:user/ci of 123456789012 is not authorized"
    server.answers(Answer({"message": message}, 403, {"x-amzn-ErrorType": "AccessDeniedException"}))
    with pytest.raises(BedrockCallFailed, match="User: <arn> of <account> is not authorized"):
        BedrockJudge("m", pricing=FREE)("p")
