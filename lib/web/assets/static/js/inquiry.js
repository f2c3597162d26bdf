// Questions, plans and approvals: as forms while they are open, and as records afterwards.

import { post, url } from "./api.js";
import { h } from "./dom.js";
import { field, form, group, option, submitButton } from "./forms.js";
import { hub, watch } from "./live.js";
import { markdown } from "./markdown.js";
import { badge, countdown } from "./ui.js";

const kinds = { question: "Question", plan: "Plan", approval: "Approval" };

/**
 * @param {Question} item
 * @param {number} i
 */
function questionFields(item, i) {
  const type = item.multiSelect ? "checkbox" : "radio";
  const options = (item.options ?? []).map(({ label, description }) =>
    option({ type, name: `picked-${i}`, value: label }, label, description),
  );
  const own = h("input", { name: `own-${i}`, autocomplete: "off" });
  const fields = group(
    item.question,
    options.length > 0 && h("div", "list", options),
    field(options.length > 0 ? "Or in your own words" : "Your answer", own),
  );
  fields.addEventListener("input", ({ target }) => {
    if (item.multiSelect) return;
    if (target !== own) own.value = "";
    else for (const input of fields.querySelectorAll("input")) input.checked = false;
  });
  return fields;
}

/**
 * @param {Inquiry} inquiry
 * @param {unknown} response
 */
const answer = (inquiry, response) => post(url`/questions/${inquiry.id}/answer`, response);

/** @param {Inquiry} inquiry */
function questionsForm(inquiry) {
  const items = inquiry.questions ?? [];
  return form(items.map(questionFields), [submitButton("Answer")], (given) => {
    const values = items.map((_, i) =>
      [...given.getAll(`picked-${i}`), String(given.get(`own-${i}`)).trim()].filter(Boolean).join(", "),
    );
    if (values.includes("")) throw new Error("Pick or write an answer to each question.");
    return answer(inquiry, { values });
  });
}

/**
 * @param {Inquiry} inquiry
 * @param {Markdown[]} [plan]
 */
const detailOf = (inquiry, plan) =>
  inquiry.kind === "plan" ? markdown(plan, inquiry.detail) : h("pre", { tabindex: 0 }, inquiry.detail);

/** @param {Inquiry} inquiry */
function approvalForm(inquiry) {
  // In a text area Enter is a new line, where in an input it would press one of the buttons.
  const comment = field("Comment (optional)", h("textarea", { name: "comment", rows: 1 }));
  const buttons = [
    h("button", "button", "Reject"),
    h("button", { class: "button primary", name: "approve", value: "yes" }, "Approve"),
  ];
  return form([h("h3", "", inquiry.title), detailOf(inquiry, inquiry.markdown), comment], buttons, (given) =>
    answer(inquiry, { approve: given.has("approve"), comment: given.get("comment") }),
  );
}

/**
 * @param {Inquiry} inquiry
 * @param {boolean} linked to its session
 */
function card(inquiry, linked) {
  const link = linked && inquiry.session && h("a", { href: url`/sessions/${inquiry.session}` }, "Open session");
  return h(
    "div",
    { class: "card inquiry stack", role: "group", "aria-label": kinds[inquiry.kind], "data-id": inquiry.id },
    h(
      "div",
      "spread",
      badge(kinds[inquiry.kind], "warn"),
      h("small", "", link || ["Expires ", countdown(inquiry.expiresAt)]),
    ),
    inquiry.kind === "question" ? questionsForm(inquiry) : approvalForm(inquiry),
  );
}

/**
 * The open inquiries of one session, or of all. A card is built once, so what is typed in it stays.
 * @param {string | undefined} session
 * @param {AbortSignal} signal
 */
export function inquiryCards(session, signal) {
  const element = h("div", "stack");
  function draw() {
    const open = new Map(hub.questions?.filter((q) => !session || q.session === session).map((q) => [q.id, q]));
    for (const shown of [...element.children]) {
      if (!open.delete(String(shown.getAttribute("data-id")))) shown.remove();
    }
    element.append(...[...open.values()].map((inquiry) => card(inquiry, !session)));
  }
  watch(["questions"], draw, signal);
  return element;
}

/**
 * @param {Inquiry} inquiry that is closed
 * @param {Markdown[]} [plan]
 */
export function inquiryRecord(inquiry, plan) {
  const { answer: given, status } = inquiry;
  const unanswered = !given && badge(status === "expired" ? "Expired" : "Withdrawn");
  const comment = given?.comment && h("p", "said", given.comment);
  if (inquiry.kind === "question") {
    const pairs = (inquiry.questions ?? []).map((item, i) =>
      h("div", "", h("p", "muted", item.question), h("p", "said", given?.values?.[i])),
    );
    return h("div", "card record stack", pairs, unanswered);
  }
  const outcome = unanswered || (given?.approve ? badge("Approved", "good") : badge("Rejected", "bad"));
  return h(
    "details",
    "card record",
    h("summary", "spread", inquiry.title || kinds[inquiry.kind], outcome),
    detailOf(inquiry, plan),
    comment,
  );
}
