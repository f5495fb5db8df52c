// Rendering a run's statistics and results, and the API reference.

import { createElement, createLink, createTable, formatCount } from "./dom.js";

const PROJECT_HEADINGS = ["Project", "Source", "Filed", "Reports", "Fixed", "Duplicates"];

/** Return the sections for `run`, the response of GET /api/run. */
export function renderOverview(run) {
  const projectRows = run.projects.map((project) => [
    project.project ?? "(none)",
    project.source,
    project.first ? `${project.first} to ${project.last}` : "no dates",
    ...[project.reports, project.fixed, project.duplicates].map(formatCount),
  ]);
  const projectSection = createElement(
    "section.card",
    createElement("h2", "Reports"),
    createTable(PROJECT_HEADINGS, projectRows, PROJECT_HEADINGS.indexOf("Reports")),
    createElement("p", createLink("report.html", "The full report"), " has confidence intervals and plots."),
  );
  return [projectSection, ...run.results.map((summary) => renderTask(summary, run.models[summary.task]))];
}

function renderTask(summary, deployed) {
  const hasSelfFixes = summary.scores.some((scores) => scores.others && scores.others.mrr !== scores.metrics.mrr);
  return createElement(
    "section.card",
    createElement("h2", summary.title),
    createElement("p", summary.question),
    Object.entries(summary.missing).map(([name, reason]) => createElement("p.warning", `No ${name} result: ${reason}`)),
    summary.scores.length > 0 && renderScores(summary, "metrics"),
    hasSelfFixes && [createElement("h3", "Where the fixer is not the reporter"), renderScores(summary, "others")],
    deployed && renderDeployedModel(deployed),
    summary.notes.map((note) => createElement("p.muted", note)),
  );
}

/** Return the table of each model's `subset` of metrics: "metrics" or "others". */
function renderScores(summary, subset) {
  const rows = summary.scores.filter((scores) => scores[subset]).map((scores) => [
    [createElement("strong", scores.model), createElement("small", scores.about)],
    ...Object.keys(summary.headings).map((metric) => formatPercentage(scores[subset][metric])),
  ]);
  return createTable(["Model", ...Object.values(summary.headings)], rows, 1);
}

function renderDeployedModel(deployed) {
  const caveat = deployed.model !== deployed.candidate && " The table shows the newest models.";
  return createElement("p", "In use: ", createElement("code", deployed.model), `. ${deployed.reason}`, caveat);
}

function formatPercentage(fraction) {
  return fraction == null ? "–" : `${(100 * fraction).toFixed(1)}%`;
}

/** Return the sections for the OpenAPI `schema`. */
export function renderApiReference(schema) {
  const operations = Object.entries(schema.paths).flatMap(([path, operationsByMethod]) =>
    Object.entries(operationsByMethod).map(([method, operation]) => renderOperation(method, path, operation)));
  const types = Object.entries(schema.components.schemas).map(([name, type]) => renderType(name, type));
  const source = createElement("p", "From ", createLink("openapi.json", "openapi.json"), ", which any OpenAPI client reads.");
  return [source, ...operations, ...types];
}

function renderOperation(method, path, operation) {
  const bodyType = operation.requestBody?.content["application/json"].schema;
  const responseRows = Object.entries(operation.responses).map(([status, response]) =>
    [status, formatType(response.content["application/json"].schema), response.description]);
  return createElement(
    "section.card",
    createElement("h2", createElement("code", `${method.toUpperCase()} ${path}`)),
    createElement("p", renderInlineCode(operation.description), bodyType && ` The body is a ${formatType(bodyType)}.`),
    createTable(["Status", "Body", "Meaning"], responseRows),
  );
}

function renderType(name, type) {
  const memberRows = Object.entries(type.properties).map(([memberName, member]) =>
    [createElement("code", memberName), formatType(member), renderInlineCode(member.description)]);
  return createElement(
    "section.card",
    createElement("h2", name),
    createElement("p", renderInlineCode(type.description)),
    createTable(["Member", "Type", ""], memberRows),
  );
}

/** Return the parts of `text`, with those between backticks as code elements. */
function renderInlineCode(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? createElement("code", part) : part));
}

function formatType(type) {
  if (type.$ref) return type.$ref.split("/").pop();
  if (type.anyOf) return type.anyOf.map(formatType).join(" or ");
  if (type.items) return `list of ${formatType(type.items)}`;
  if (type.additionalProperties) return `map to ${formatType(type.additionalProperties)}`;
  return type.format ?? type.type;
}
