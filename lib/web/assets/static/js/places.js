// The two places of a session in a workspace: the model on the hub, the files on a computer.

import { h, icon } from "./dom.js";
import { titled } from "./format.js";
import { hub } from "./live.js";
import { callout, caption } from "./ui.js";

/**
 * @param {string | undefined} access
 * @param {string[]} capabilities
 */
export function accessLabel(access, capabilities) {
  if (access !== "edit") return "Read only";
  return capabilities.includes("workspace.exec") ? "Edit files and run commands" : "Edit files only";
}

/**
 * @param {string | undefined} backend
 * @param {string} folder COMPUTER/FOLDER
 * @param {string} access its label
 */
export function places(backend, folder, access) {
  const [computer, ...label] = folder.split("/");
  return h(
    "div",
    "places",
    h("div", "", icon("spark"), caption("Model on the hub", `${titled(backend)} and its login`)),
    h("div", "", icon("laptop"), caption(`Files on ${computer}`, `${label.join("/")} · ${access}`)),
  );
}

/** @param {string} id of a session's computer */
export function computerTrouble(id) {
  if (!hub.workspaces) return undefined;
  const computer = hub.workspaces.computers?.find((other) => other.id === id);
  if (!hub.workspaces.enabled)
    return callout("warn", "Workspaces are off", "This session goes on once they are turned on again.");
  if (!computer)
    return callout(
      "bad",
      "This computer is no longer paired",
      "The session is over. Pair the computer again and start a new one.",
    );
  const advice = `Run \`cortex-client agent\` on ${computer.name}. Prompts wait for it, and never run on the hub instead.`;
  return !computer.online && callout("warn", "Executor offline", advice);
}
