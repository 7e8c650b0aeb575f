"""A small model restates each question and says how hard it is. Only hard ones reach the medium model."""

from typing import Any

from stage import Stage, serve

TRIAGE = "Restate the question in one short, clear sentence, and say whether it is easy or hard."
FORM = {"question": {"type": "string", "maxLength": 120}, "difficulty": {"enum": ["easy", "hard"]}}


class Front(Stage):
    def answer(self, question: str) -> dict[str, Any]:
        triage = self.fill_in("small", TRIAGE, question, FORM)
        model = "small" if triage.get("difficulty") == "easy" else "medium"
        # The original goes along, since a small model may drop a detail.
        text = f"{question}\n\nIn short: {triage['question']}" if triage else question
        return self.chat(model, "Answer briefly.", text) | {"model": model}


if __name__ == "__main__":
    serve(Front)
