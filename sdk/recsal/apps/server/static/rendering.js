// Writes a session to the page. All text goes through `textContent`, so it is never markup.

const MIN_LABEL_TOP_FRACTION = 0.1; // a higher box has its number below it

const urlsByKey = new Map();

export const getElement = (id) => document.getElementById(id);

/** Return an object URL for `blob`, and revoke the one that `key` had before. */
export function assignObjectUrl(key, blob) {
  const previous = urlsByKey.get(key);
  if (previous?.blob === blob) return previous.url;
  if (previous) URL.revokeObjectURL(previous.url);
  urlsByKey.set(key, { blob, url: URL.createObjectURL(blob) });
  return urlsByKey.get(key).url;
}

export function getChoice(name) {
  return document.querySelector(`[name=${name}]:checked`).value;
}

export function setView(view) {
  document.querySelector(`[name=view][value=${view}]`).checked = true;
}

/** `session` and the running `operation` may be null. */
export function renderControls(session, operation, hasStrokes) {
  const isBusy = operation !== null;
  const [view, tool] = [getChoice("view"), getChoice("tool")];
  Object.assign(getElement("stage").dataset, { view, tool });
  getElement("stage").ariaBusy = isBusy;
  getElement("activity").hidden = !isBusy;
  getElement("comparison").hidden = view !== "compare";
  getElement("select-hint").hidden = tool !== "select";
  getElement("brush-controls").hidden = tool === "select";
  getElement("undo").disabled = !(isBusy || hasStrokes || session?.canUndo);
  getElement("redo").disabled = isBusy || !session?.canRedo;
  getElement("download").disabled = isBusy || !session?.edits.length;
  for (const id of ["clear-strokes", "remove-strokes"]) {
    getElement(id).disabled = isBusy || !hasStrokes;
  }
  for (const control of document.querySelectorAll("#edits :is(input, select), aside button")) {
    const staysEnabled = control.type === "range" && operation?.keepsSlidersEnabled;
    control.disabled = isBusy && !staysEnabled;
  }
}

export function showMessage(text) {
  getElement("notice").hidden = !text;
  getElement("message").textContent = text;
}

export function showHighlight(mask) {
  const highlight = getElement("highlight");
  highlight.hidden = !mask;
  if (mask) highlight.style.maskImage = `url(${assignObjectUrl("highlight", mask)})`;
}

export function renderPhoto({ name, original, preview }) {
  const images = { result: preview.image, overlay: preview.overlay, original: original.image };
  for (const [id, blob] of Object.entries(images)) {
    const url = assignObjectUrl(id, blob);
    if (getElement(id).src !== url) getElement(id).src = url;
  }
  getElement("photo-name").textContent = `${name} · ${original.width} × ${original.height}`;
}

/** List the edits, newest first. A row is reused, so that its control keeps the focus. */
export function renderEdits({ edits, preview, operators }) {
  const list = getElement("edits");
  while (list.children.length > edits.length) list.firstElementChild.remove();
  while (list.children.length < edits.length) {
    list.prepend(getElement("edit-template").content.firstElementChild.cloneNode(true));
    list.querySelector("select").append(...operators.map((name) => new Option(name)));
  }
  for (const [index, row] of getEditRows().entries()) {
    const edit = edits[index];
    row.querySelector(".title").textContent = `Edit ${edit.number}`;
    row.querySelector("select").value = edit.operator;
    // Another render must not move a slider that is being dragged.
    const slider = row.querySelector("input");
    if (!slider.matches(":active")) slider.value = Math.round(100 * edit.strength);
    row.querySelector("output").textContent = `${slider.value}%`;
    row.querySelector(".metrics").textContent = formatMetrics(edit, preview.changes[index]);
  }
  getElement("no-edits").hidden = edits.length > 0;
}

/** Return the rows in the order of the edits. */
export function getEditRows() {
  return [...getElement("edits").children].reverse();
}

export function renderProposals(session, onAccept) {
  const { proposals, proposalError, previewSize } = session;
  const buttons = [];
  const boxes = [];
  for (const [index, proposal] of (proposals ?? []).entries()) {
    if (session.isProposalEdited(proposal)) continue;
    const text = `Remove ${index + 1}: ${proposal.label}`;
    const button = createElement("button", `${text}, ${formatPercent(proposal.attention)}`);
    button.title = "The percentage is its share of the photo's attention";
    button.addEventListener("click", () => onAccept(proposal));
    buttons.push(button);
    boxes.push(createProposalBox(proposal.box, index + 1, previewSize));
  }
  getElement("proposals").replaceChildren(...buttons);
  getElement("proposal-boxes").replaceChildren(...boxes);
  const status = getElement("proposal-status");
  status.hidden = buttons.length > 0;
  status.textContent = proposalError ?? (proposals ? "None." : "Searching…");
}

function createProposalBox([x0, y0, x1, y1], number, { width, height }) {
  const box = createElement("div");
  const insets = [y0 / height, 1 - x1 / width, 1 - y1 / height, x0 / width];
  box.style.inset = insets.map((fraction) => `${100 * fraction}%`).join(" ");
  box.classList.toggle("at-top", insets[0] < MIN_LABEL_TOP_FRACTION);
  box.append(createElement("span", number));
  return box;
}

function formatMetrics({ regions }, { before, after }) {
  const edited = regions.filter((region) => region.operator);
  if (!edited.length) return "Unchanged, because no edit helped. Try another operator.";
  const operators = [...new Set(edited.map((region) => region.operator))].join(" and ");
  const confidence = Math.min(...edited.map((region) => region.confidence)).toFixed(2);
  const change = `${formatPercent(before)} → ${formatPercent(after)} of attention`;
  return `${change} · ${operators}, confidence ${confidence}`;
}

function formatPercent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

function createElement(tagName, textContent = "") {
  return Object.assign(document.createElement(tagName), { textContent });
}
