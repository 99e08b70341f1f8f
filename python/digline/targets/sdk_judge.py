"""The judges of a provider that ships with digline."""

from typing import TYPE_CHECKING

from digline.targets.judge import JudgeBase
from digline.targets.pricing import Pricing
from digline.targets.sdk import Chat, SdkCaller

if TYPE_CHECKING:
    from digline.targets.completion import Completion

JUDGE_MAX_TOKENS = 400


class SdkJudge(SdkCaller, JudgeBase):
    """A judge that asks through a `Chat`, and does without an aid to JSON that the model lacks."""

    def __init__(
        self, chat: Chat, model: str, max_tokens: int, temperature: float | None, pricing: Pricing
    ) -> None:
        JudgeBase.__init__(
            self, model, max_tokens=max_tokens, pricing=pricing, temperature=temperature
        )
        self._use(chat)

    def _complete(self, system: str, prompt: str) -> "Completion":
        aided = self.chat.aids_json
        try:
            return self._chat(prompt, system)
        except Exception as error:
            if not aided or not any(word in str(error).lower() for word in self.chat.aid_words):
                raise
        # The system prompt asks for JSON anyway, and the verdict is read leniently.
        self.chat.aids_json = False
        return self._chat(prompt, system)
