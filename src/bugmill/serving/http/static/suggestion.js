// Rendering a suggestion.

import { createElement, createLink } from "./dom.js";

/** By id, whether the user has expanded or collapsed a list of reports. It persists across responses. */
const isExpandedById = new Map();

/** Return the element for `suggestion`. `onExclude` is called with the login of a fixer to leave out. */
export function renderSuggestion(suggestion, onExclude) {
  const fixerCard = renderFixers(suggestion, onExclude);
  const componentCard = renderCard("components", "Component", null, suggestion.components.map(renderComponent));
  const triageColumn = (fixerCard || componentCard) && createElement("div", fixerCard, componentCard);
  return createElement(
    "div",
    suggestion.key && renderQuery(suggestion),
    createElement("div.columns", triageColumn, renderDuplicates(suggestion)),
    suggestion.notes.map((note) => createElement("p.muted", note)),
  );
}

function renderQuery({ key, summary }) {
  const caveat = createElement("small", "Uses the report as filed, and only events before that.");
  return createElement("p.query", createElement("strong", key), " ", summary, caveat);
}

function renderFixers({ fixers, components, confident }, onExclude) {
  const unsureText = components.length ? `Unsure: route it to ${components[0].name}` : "Unsure";
  const badge = confident ? createElement("span.badge.success", "Confident") : createElement("span.badge", unsureText);
  const items = fixers.map((fixer, index) => renderFixer(fixer, index === 0, onExclude));
  return renderCard("fixers", "Who should fix it", badge, items);
}

function renderFixer(fixer, isFirst, onExclude) {
  const displayName = fixer.name ?? fixer.person;
  const button = createElement("button", "Leave out");
  button.setAttribute("aria-label", `Leave out ${displayName}`);
  button.addEventListener("click", () => onExclude(fixer.person));
  const login = fixer.name && createElement("span.muted", fixer.person);
  return renderRankedItem(
    fixer.probability,
    createElement("div.person", createElement("span", createElement("strong", displayName), " ", login), button),
    createElement("small", fixer.reasons.join("; ")),
    renderEvidence(`fixer ${fixer.person}`, fixer.reports, { isExpanded: isFirst }),
  );
}

function renderComponent({ name, probability, reports }) {
  return renderRankedItem(probability, createElement("strong", name), renderEvidence(`component ${name}`, reports));
}

function renderDuplicates(suggestion) {
  const badge = suggestion.likely_duplicate
    ? createElement("span.badge.alert", "Likely a duplicate")
    : createElement("span.badge", "None is likely");
  return renderCard("duplicates", "Earlier reports like it", badge, suggestion.duplicates.map(renderDuplicate));
}

function renderDuplicate(duplicate) {
  const state = [duplicate.status, duplicate.resolution].filter(Boolean).join(", ");
  const creationDate = duplicate.created_at?.split("T")[0];
  const sharedTerms = new Set([...duplicate.frames, ...duplicate.terms, ...Object.values(duplicate.fields).flat()]);
  return renderRankedItem(
    duplicate.probability,
    renderReportTitle(duplicate),
    createElement("small", [state, creationDate].filter(Boolean).join(" · ")),
    createElement("div.terms", [...sharedTerms].map((term) => createElement("span", term))),
    renderEvidence(`duplicate ${duplicate.key}`, duplicate.cluster, { noun: "known duplicate" }),
  );
}

/** Return a collapsible list of `reports`, or null if there are none. `id` is its key in `isExpandedById`. */
function renderEvidence(id, reports, { isExpanded = false, noun = "past report" } = {}) {
  if (!reports.length) return null;
  const summary = createElement("summary", `${reports.length} ${noun}${reports.length > 1 ? "s" : ""}`);
  const list = createElement("ul", reports.map((report) => createElement("li", renderReportTitle(report))));
  const details = createElement("details", summary, list);
  details.open = isExpandedById.get(id) ?? isExpanded;
  summary.addEventListener("click", () => isExpandedById.set(id, !details.open));
  return details;
}

function renderReportTitle(report) {
  const key = /^https?:\/\//.test(report.url) ? createLink(report.url, report.key) : report.key;
  return createElement("div", createElement("span.key", key), " ", createElement("bdi", report.summary));
}

function renderCard(className, heading, badge, items) {
  if (!items.length) return null;
  const header = createElement("div.heading", createElement("h2", heading), badge);
  return createElement(`section.card.${className}`, header, createElement("ol", items));
}

function renderRankedItem(probability, ...content) {
  const bar = createElement("span");
  bar.style.width = `${100 * probability}%`;
  const percentage = probability < 0.01 ? "<1%" : `${Math.min(Math.round(100 * probability), 99)}%`;
  const gauge = createElement("div.probability", percentage, createElement("div.bar", bar));
  return createElement("li", gauge, createElement("div", content));
}
