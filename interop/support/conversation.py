"""An endless conversation: the model reads pages with a tool, and now and then the user sends a message."""

import json

from support.sdk_agents import TOOL, Agent, Answer
from testkit.provider.conversation import Call, Prompt, Reply

TASK = "Add up the fees in the ledger, and tell me which berth paid the most."
PORTS = ["Bergen", "Gdańsk", "Kōbe", "Valparaíso", "青岛"]


def page(number: int, n_entries: int) -> str:
    entries = [
        {"entry": f"{number}-{n}", "from": PORTS[n % 5], "berth": n * 7 % 41, "fee": number * n * 7919 % 9973}
        for n in range(n_entries)
    ]
    return json.dumps({"page": number, "entries": entries}, ensure_ascii=False)


class ScriptedModel:
    """Its replies are so long that stubs alone free too few tokens, and turns must be dropped."""

    def __init__(self, n_sentences: int = 20) -> None:
        self._n_remarks = n_sentences
        self._step = 0

    def __call__(self, prompt: Prompt) -> Reply:
        self._step += 1
        step = self._step
        text = " ".join(f"In step {step}, berth {berth} adds up." for berth in range(self._n_remarks))
        if step % 10 == 0:
            return Reply(text)
        n_calls = 2 if step % 3 == 0 else 1
        return Reply(text, tuple(Call(TOOL["name"], {"page": 2 * step + index}) for index in range(n_calls)))


class Conversation:
    """Drives an agent, and records all that it has put into the history."""

    def __init__(self, agent: Agent, entries_per_page: int = 12) -> None:
        self.agent = agent
        self.entries_per_page = entries_per_page
        self.answers: list[Answer] = []
        self.results: list[str] = []
        self.user_messages = [TASK]
        agent.add_user_message(TASK)

    def run(self, url: str, n_turns: int = 1) -> Answer:
        self.agent.connect(url)
        for _ in range(n_turns):
            self._respond_to(self.agent.ask())
        return self.answers[-1]

    def _respond_to(self, answer: Answer) -> None:
        self.answers.append(answer)
        if answer.calls:
            pages = {key: page(call["page"], self.entries_per_page) for key, call in answer.calls.items()}
            self.results += pages.values()
            self.agent.add_results(pages)
        else:
            self.user_messages.append(f"Go on, but leave out berth {len(self.answers)}.")
            self.agent.add_user_message(self.user_messages[-1])
