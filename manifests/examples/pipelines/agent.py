"""An agent's loop, on CPU: a GPU workload picks a tool, the tool runs here, and the GPU workload answers."""

from datetime import UTC, datetime
from typing import Any

from stage import Stage, serve

HANDBOOK = (
    "Refunds are paid within five working days.",
    "Invoices are sent on the first day of each month.",
    "Support is open from 9:00 to 17:00 on weekdays.",
)


def search_handbook(question: str) -> str:
    words = set(question.lower().split())
    return max(HANDBOOK, key=lambda line: len(words & set(line.lower().split())))


TOOLS = {"handbook": search_handbook, "clock": lambda _: f"It is {datetime.now(UTC):%A, %H:%M} UTC."}


class Agent(Stage):
    def answer(self, question: str) -> dict[str, Any]:
        instruction = "Pick a tool: handbook for company rules, or clock for the time."
        plan = self.fill_in("reasoner", instruction, question, {"tool": {"enum": list(TOOLS)}})
        with self.phase("retrieval"):
            found = TOOLS[plan.get("tool", "handbook")](question)
        return self.chat("reasoner", f"Answer briefly, from this: {found}", question)


if __name__ == "__main__":
    serve(Agent)
