// Requesting suggestions as the user types, and switching between the views.

import { createElement, formatCount } from "./dom.js";
import { renderApiReference, renderOverview } from "./overview.js";
import { renderSuggestion } from "./suggestion.js";

const THROTTLE_MS = 150;
const REQUEST_TIMEOUT_MS = 30000;
const MAX_TEXT_LENGTH = 100000;
const REPORT_FIELDS = ["summary", "description", "reporter", "component", "project"];
const EMPTY_FORM_STATUS = "Type a report, and its likely fixers, component and duplicates appear here.";

const getById = (id) => document.getElementById(id);
const form = getById("request-form");
const fields = form.elements;
let updateTimer = null;
let isRequestPending = false;

/** Return the JSON at `url`, posting `body` if there is one. An error's message can be shown to the user. */
async function fetchJson(url, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const options = { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...(body && post) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer; check that bugmill serve is running.");
  });
  const content = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(content.detail ?? `The server answered with status ${response.status}.`);
  return content;
}

function readField(name) {
  return fields[name].value.trim().slice(0, MAX_TEXT_LENGTH).toWellFormed();
}

/** Return the body for POST /api/suggest, or null if the form has neither a key nor text. */
function readRequest() {
  const options = {
    others: fields.others.checked,
    precision: Number(fields.precision.value),
    unavailable: [readField("unavailable")],
  };
  if (readField("key")) return { key: readField("key"), ...options };
  if (!readField("summary") && !readField("description")) return null;
  return { ...Object.fromEntries(REPORT_FIELDS.map((name) => [name, readField(name)])), ...options };
}

/** Send one request at a time, so that responses arrive in order and a slow server is not overloaded. */
async function updateSuggestion() {
  updateTimer = null;
  if (isRequestPending) return;
  const request = readRequest();
  let status = request ? "" : EMPTY_FORM_STATUS;
  let content = "";
  isRequestPending = true;
  try {
    if (request) content = renderSuggestion(await fetchJson("api/suggest", request), excludePerson);
  } catch (error) {
    status = error.message;
  }
  isRequestPending = false;
  getById("status").textContent = status;
  getById("suggestion").replaceChildren(content);
  if (JSON.stringify(readRequest()) !== JSON.stringify(request)) scheduleUpdate();
}

function scheduleUpdate() {
  getById("new-report").disabled = Boolean(fields.key.value.trim());
  updateTimer ??= setTimeout(updateSuggestion, THROTTLE_MS);
}

function excludePerson(login) {
  fields.unavailable.value = [fields.unavailable.value.trim(), login].filter(Boolean).join(", ");
  scheduleUpdate();
}

function showWarnings(warnings) {
  getById("warnings").replaceChildren(...warnings.map((warning) => createElement("p.warning", warning)));
}

function showProjectOptions(projects) {
  const names = [...new Set(projects.map((project) => project.project).filter(Boolean))];
  const options = names.map((name) => new Option(name, name, false, name === fields.project.value));
  fields.project.replaceChildren(new Option("Not known", ""), ...options);
  getById("project").hidden = names.length < 2;
}

function showRun(run) {
  const reportCount = run.projects.reduce((sum, project) => sum + project.reports, 0);
  const updatedAt = new Date(run.updated_at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  getById("run-summary").textContent = `${formatCount(reportCount)} reports, refreshed ${updatedAt}`;
  showWarnings(run.warnings);
  showProjectOptions(run.projects);
  getById("components").replaceChildren(...run.components.map((name) => new Option(name)));
  getById("view-run").replaceChildren(...renderOverview(run));
}

/** Show the view that the URL's fragment names, with current data. */
async function showView() {
  const view = ["#run", "#api"].includes(location.hash) ? location.hash.slice(1) : "suggest";
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `view-${view}`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  try {
    showRun(await fetchJson("api/run"));
    if (view === "api") getById("view-api").replaceChildren(...renderApiReference(await fetchJson("openapi.json")));
  } catch (error) {
    showWarnings([error.message]);
  }
}

form.addEventListener("input", scheduleUpdate);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", showView);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) showView();
});
showView();
updateSuggestion();
