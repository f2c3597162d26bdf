// The change that a tool call makes to a file, as lines.

import { h } from "./dom.js";

/** @typedef {[sign: " " | "+" | "-" | "@", text: string]} Line */

/** Past this many pairs of lines, the changed part is shown as removed and added whole. */
const mostPairs = 250_000;
const mostShown = 1000;

/** @param {unknown} text */
const linesOf = (text) => (typeof text === "string" && text !== "" ? text.replace(/\n$/, "").split("\n") : []);

/** @type {(sign: Line[0], lines: string[]) => Line[]} */
const signed = (sign, lines) => lines.map((line) => [sign, line]);

/**
 * Keeps a longest common subsequence.
 * @param {unknown} before
 * @param {unknown} after
 * @returns {Line[]}
 */
function compare(before, after) {
  const [old, next] = [linesOf(before), linesOf(after)];
  if (old.length * next.length > mostPairs) return [...signed("-", old), ...signed("+", next)];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(next.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = next.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === next[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < next.length) {
    if (old[i] === next[j]) {
      lines.push([" ", old[i++]]);
      j++;
    } else {
      lines.push(common[i + 1][j] >= common[i][j + 1] ? ["-", old[i++]] : ["+", next[j++]]);
    }
  }
  return [...lines, ...signed("-", old.slice(i)), ...signed("+", next.slice(j))];
}

/**
 * Codex gives a unified diff for a file that it updates, and else the content.
 * @param {{ path?: unknown, kind?: { type?: unknown }, diff?: unknown } | null} change
 * @returns {Line[]}
 */
function patched(change) {
  const [lines, kind] = [linesOf(change?.diff), change?.kind?.type];
  /** @type {(line: string) => Line} */
  const unified = (line) =>
    line[0] === "+" || line[0] === "-" || line[0] === " " ? [line[0], line.slice(1)] : ["@", line];
  const whole = kind === "add" ? "+" : kind === "delete" && "-";
  return [["@", String(change?.path)], ...(whole ? signed(whole, lines) : lines.map(unified))];
}

/**
 * Knows the inputs of Cortex's tools, and of each engine's own.
 * @param {Record<string, unknown>} input
 * @returns {Line[]}
 */
export function changeOf(input) {
  if (Array.isArray(input.changes)) return input.changes.flatMap(patched);
  const edits = Array.isArray(input.edits) ? input.edits : [input];
  return edits.flatMap((edit, i) => {
    const before = edit?.old_string ?? edit?.oldString ?? edit?.oldText;
    const lines = compare(before, edit?.new_string ?? edit?.newString ?? edit?.newText ?? edit?.content);
    return i > 0 ? [["@", "⋯"], ...lines] : lines;
  });
}

/** @param {Line[]} lines */
export function tally(lines) {
  const [added, removed] = ["+", "-"].map((wanted) => lines.filter(([sign]) => sign === wanted).length);
  return h("span", "tally", added > 0 && h("ins", "", `+${added}`), removed > 0 && h("del", "", `−${removed}`));
}

/** @param {Line[]} lines */
export function diff(lines) {
  const rows = lines.slice(0, mostShown).map(([sign, text]) => {
    if (sign === "+" || sign === "-") return h(sign === "+" ? "ins" : "del", "", text);
    return h("span", sign === "@" ? "muted" : "", text);
  });
  return h(
    "div",
    { class: "diff", tabindex: 0 },
    rows,
    lines.length > mostShown && h("span", "muted", `and ${lines.length - mostShown} more lines`),
  );
}
