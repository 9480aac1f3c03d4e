// The quiz's answers and marks. The browser keeps them, under the digest of the page's data.

export class Quiz {
  isOn = false;
  answers = {}; // by "sheet step": what was `typed`, and its `mark`: "right", "wrong" or "shown"

  constructor(digest) {
    this.key = `autograd-lite quiz ${digest}`;
    try {
      const { isOn, answers } = JSON.parse(localStorage.getItem(this.key));
      Object.assign(this, { isOn, answers });
    } catch { /* nothing is kept, or this frame may keep nothing */ }
  }

  save() {
    try {
      localStorage.setItem(this.key, JSON.stringify(this));
    } catch { /* the quiz then lasts as long as the page */ }
  }

  answer(box, step) {
    return this.answers[`${box} ${step}`] ?? {};
  }

  note(box, step, answer) {
    this.answers[`${box} ${step}`] = answer;
    this.save();
  }

  // Each question of a sheet, with its step and its mark.
  results(box, steps) {
    return steps.map(({ question }, step) => ({ question, step, ...this.answer(box, step) })).filter((x) => x.question);
  }
}

// "right", "wrong", "shown" for no answer, or null for one that is no number.
export function judged(typed, question) {
  if (!typed.trim()) return "shown";
  const plain = typed.replace(/\s/g, "").replace(/[−–]/g, "-").replaceAll(",", ".");
  const number = "([-+]?(?:\\d+\\.?\\d*|\\.\\d+)(?:e[-+]?\\d+)?)";
  const [, above, below = 1] = plain.match(new RegExp(`^${number}(?:/${number})?$`, "i")) ?? [];
  if (above === undefined) return null;
  return question.accepted.some(([least, most]) => least <= above / below && above / below <= most) ? "right" : "wrong";
}
