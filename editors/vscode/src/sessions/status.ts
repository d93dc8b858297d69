// The status bar: the shown session's name, model, context and cost, and how many others run or wait.
import * as vscode from "vscode";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { literal, setContext } from "../ui/ui";

const WAITING = new vscode.ThemeColor("statusBarItem.warningBackground");
const TITLE_LENGTH = 24;

export function showStatus(sessions: Sessions): void {
  const shownItem = vscode.window.createStatusBarItem("pitree.status", vscode.StatusBarAlignment.Right, 50);
  const othersItem = vscode.window.createStatusBarItem("pitree.others", vscode.StatusBarAlignment.Right, 49);
  shownItem.name = "Pi session";
  othersItem.name = "Other Pi sessions";
  sessions.onEvent(({ event }) => {
    if (!["changed", "switched", "closed"].includes(event.type) || !sessions.shown) return;
    setContexts(sessions, sessions.shown);
    drawShown(shownItem, sessions.shown);
    drawOthers(
      othersItem,
      sessions.all.filter((session) => session !== sessions.shown && session.isRunning),
    );
  });
}

/** By these the palette shows only what applies. */
function setContexts({ all }: Sessions, { info, isRunning, isEphemeral }: Session): void {
  const contexts = {
    running: isRunning,
    anyRunning: all.some((it) => it.isRunning || it.info.runningAttempts.length > 0),
    anyWaiting: all.some((it) => it.isWaiting),
    hasJobs: info.jobs.length > 0,
    hasProblems: info.problems.length > 0,
    pinned: info.pinned,
    archived: info.archived,
    saved: info.saved && !isEphemeral,
  };
  for (const [name, value] of Object.entries(contexts)) setContext(name, value);
}

function drawShown(item: vscode.StatusBarItem, { info, activity, isWaiting }: Session): void {
  const letters = [...info.title];
  const title = letters.length > TITLE_LENGTH ? `${letters.slice(0, TITLE_LENGTH - 1).join("")}…` : info.title;
  const icon = isWaiting ? "bell" : activity ? "sync~spin" : "list-tree";
  item.text = `$(${icon}) ${literal(`${title} · ${isWaiting ? "waiting for you" : info.status}`)}`;
  item.tooltip = info.facts.map(([name, text]) => `${name}: ${text}`).join("\n");
  item.backgroundColor = isWaiting ? WAITING : undefined;
  item.command = isWaiting ? "pitree.show" : "pitree.open";
  // A project that has never used Pi gets no item.
  if (info.standIn) item.hide();
  else item.show();
}

function drawOthers(item: vscode.StatusBarItem, running: Session[]): void {
  if (!running.length) return item.hide();
  const waiting = running.filter((session) => session.isWaiting).length;
  const working = running.length - waiting;
  const counts = [waiting && `$(bell) ${waiting} waiting for you`, working && `$(sync~spin) ${working} running`];
  item.text = counts.filter(Boolean).join(" ");
  item.tooltip = running.map(({ info }) => info.title).join("\n");
  item.backgroundColor = waiting ? WAITING : undefined;
  item.command = waiting ? "pitree.waiting" : "pitree.running";
  item.show();
}
