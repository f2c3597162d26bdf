// A job, and its log as it is written.

import { post, url } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, millis, span } from "../format.js";
import { confirmFirst } from "../forms.js";
import { follow, on } from "../live.js";
import { setHeading } from "../router.js";
import { scroller } from "../scroller.js";
import { badge, button, caption, prose, since, skeleton } from "../ui.js";

const mostKept = 200_000;
const escapes = new RegExp(`${String.fromCharCode(27)}\\[[0-9;?]*[A-Za-z]`, "g");

/** @param {Job} job */
export function jobMark({ state, exitCode }) {
  if (state === "running") return badge("Running", "accent");
  if (state !== "exited") return badge(capital(state), "warn");
  return exitCode === 0 ? badge("Done", "good") : badge(`Exit ${exitCode}`, "bad");
}

/**
 * Leaves of each line what a terminal would, so that a progress bar stays one line.
 * @param {string} text
 */
function asOnTerminal(text) {
  const lines = text.replace(escapes, "").split(/\r*\n/);
  return lines.map((line) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1)).join("\n");
}

/** @param {Job} job */
function describe(job) {
  const kill = () =>
    confirmFirst("Kill this job?", "The command and all that it started are ended.", "Kill", () =>
      post(url`/jobs/${job.id}/kill`),
    );
  const took = job.endedAt && ` · took ${span((millis(job.endedAt) - millis(job.startedAt)) / 1000)}`;
  const title = caption(
    h("span", { class: "mono", title: job.command }, job.command),
    "Started ",
    since(job.startedAt),
    took,
  );
  return [title, jobMark(job), job.state === "running" && button("Kill", kill, "small danger")];
}

/** @type {import("../router.js").Screen} */
export function jobScreen({ id, signal }) {
  setHeading("Job", { back: url`/machines/${id.slice(0, id.lastIndexOf(":"))}`, detail: id });
  const [head, remark, output] = [h("div", "row job", skeleton(1)), h("small"), h("pre")];
  const decoder = new TextDecoder();
  let text = "";
  /** @type {number | undefined} of the next byte */
  let offset;
  let frame = 0;

  on(
    "job",
    (job) => {
      fill(head, describe(job));
      if (offset === undefined) fill(remark, job.state === "running" ? "No output yet." : "No output.");
    },
    signal,
  );
  on(
    "log",
    (piece) => {
      const bytes = Uint8Array.from(atob(piece.data), (byte) => byte.charCodeAt(0));
      const gap = piece.offset !== (offset ?? 0);
      text = asOnTerminal((gap ? "" : text) + decoder.decode(bytes, { stream: true }));
      if (gap || text.length > mostKept)
        fill(remark, prose(`This is the end of the log. \`cortex jobs logs ${id}\` prints all of it.`));
      else if (offset === undefined) fill(remark);
      [text, offset] = [text.slice(-mostKept), piece.offset + bytes.length];
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => fill(output, text));
    },
    signal,
  );
  on("problem", ({ source }) => source === "log" && head.querySelector(".skeleton")?.remove(), signal);
  follow(() => url`?job=${id}&after=${offset ?? 0}`, signal);
  return h("div", "conversation", head, scroller("Log", h("div", "output", remark, output), signal).element);
}
