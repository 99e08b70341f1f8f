"""Requests to the Converse API, and its replies."""

import os
import re
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digline.core.replies import Completion, converse_completion
from digline.core.usage import Usage
from digline.errors import Private, RefusedError
from digline.targets import retries
from digline.targets.pricing import PriceList
from digline.targets.sdk import Chat, Question

if TYPE_CHECKING:
    from digline.core.run import ConfigValue


_BEARER_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", _BEARER_TOKEN)
_CONNECTIONS = 1024


class BedrockCallFailed(RuntimeError):
    """An error from AWS, without the ARNs, account numbers and credentials that it quoted."""


def scrub(text: str) -> str:
    """`text` with `<arn>` for each ARN and `<account>` for each account number."""
    return re.sub(r"\b\d{12}\b", "<account>", re.sub(r"\barn:aws[^\s\"']*", "<arn>", text))


class BedrockChat(Chat):
    """The connection to Bedrock of a target or a judge, with the credentials that boto3 finds."""

    package = "boto3"
    prices = PriceList(Path(__file__).with_name("prices.json"))
    failure = BedrockCallFailed

    def __init__(
        self,
        *,
        region: str | None = None,
        client: Any = None,
        request_fields: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(client)
        self._region = region or getattr(getattr(client, "meta", None), "region_name", None)
        self._request_fields = request_fields
        self._found_credentials: tuple[str | None, ...] = ()

    def region(self) -> str:
        """The region that was given, else that of the environment, else that of the AWS profile."""
        # boto3 reads only the first. The AWS CLI, Lambda and GitHub's AWS action set the second.
        variables = filter(None, map(os.environ.get, ("AWS_DEFAULT_REGION", "AWS_REGION")))
        self._region = self._region or next(variables, None) or self._session().region_name
        if not self._region:
            raise RefusedError("Bedrock needs a region: pass `region`, or set AWS_REGION")
        return str(self._region)

    def settings(self) -> "dict[str, ConfigValue]":
        return {"region": self.region()}

    def secrets(self) -> tuple[str, ...]:
        from digline.secrets import key_secrets

        return tuple(key_secrets(*map(os.environ.get, _CREDENTIALS), *self._found_credentials))

    def censor(self, text: str) -> str:
        return scrub(super().censor(text))

    def _session(self) -> Any:
        boto3 = self.sdk()
        from botocore.exceptions import BotoCoreError

        try:
            return boto3.Session()
        except BotoCoreError as error:
            raise RefusedError(f"the AWS settings cannot be used: {error}") from None

    def _connect(self, sdk: Any, timeout: float) -> Any:
        from botocore.config import Config

        region, session = self.region(), self._session()
        if not os.environ.get(_BEARER_TOKEN):
            self._found_credentials = _credentials_of(session)
        config = Config(
            connect_timeout=min(timeout, retries.CONNECT_TIMEOUT),
            read_timeout=timeout,
            max_pool_connections=_CONNECTIONS,
            retries={"mode": "standard", "total_max_attempts": 1},
        )
        client = session.client("bedrock-runtime", region, config=config)
        client.meta.events.register("before-send", lambda **_: retries.start_attempt())
        weakref.finalize(self, client.close)
        return client

    def _request(self, question: Question) -> dict[str, Any]:
        sampling: dict[str, Any] = {"maxTokens": question.max_tokens}
        if question.temperature is not None:
            sampling["temperature"] = question.temperature
        system, dialogue = question.dialogue()
        request: dict[str, Any] = {
            "messages": [{"role": role, "content": [{"text": text}]} for role, text in dialogue],
            "inferenceConfig": sampling,
        }
        if system:
            request["system"] = [{"text": system}]
        if self._request_fields:
            request["additionalModelRequestFields"] = dict(self._request_fields)
        return {"modelId": question.model, **request}

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        return client.converse(**request)

    def _completion(self, reply: Any, usage: Usage | None, request: Any) -> Completion:
        return converse_completion(reply, usage)


def _credentials_of(session: Any) -> tuple[str | None, ...]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        if credentials := session.get_credentials():
            frozen = credentials.get_frozen_credentials()
            return frozen.access_key, frozen.secret_key, frozen.token
    except (BotoCoreError, ClientError) as error:
        cause = Private(scrub(str(error)), type(error).__name__)
        raise RefusedError("the AWS credentials cannot be used: ", cause) from None
    raise RefusedError(
        f"no AWS credentials: set AWS_PROFILE, {_BEARER_TOKEN}, or "
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    )
