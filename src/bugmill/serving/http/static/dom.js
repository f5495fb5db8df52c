// Building elements. Every string becomes a text node, never markup.

/** Return an element for a `selector` such as "span.muted". Falsy `children` are skipped. */
export function createElement(selector, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  if (classNames.length) element.classList.add(...classNames);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function createLink(url, ...children) {
  return Object.assign(createElement("a", children), { href: url, target: "_blank", rel: "noreferrer" });
}

/** Return a scrollable table. Columns from the index `firstNumericColumn` on are right-aligned. */
export function createTable(headings, rows, firstNumericColumn = Infinity) {
  function createRow(tagName, cells) {
    const getSelector = (column) => (column < firstNumericColumn ? tagName : `${tagName}.number`);
    return createElement("tr", cells.map((cell, column) => createElement(getSelector(column), cell)));
  }
  const head = createElement("thead", createRow("th", headings));
  const body = createElement("tbody", rows.map((cells) => createRow("td", cells)));
  return createElement("div.scroll", createElement("table", head, body));
}

export function formatCount(count) {
  return count.toLocaleString("en");
}
