// Connects the page's events to the studio.

import { getEditRows, getElement, showMessage } from "./rendering.js";
import { Studio } from "./studio.js";

const ZOOM_STEP = 2;

const studio = new Studio();

function addListener(id, type, listener) {
  getElement(id).addEventListener(type, listener);
}

function getEditIndex(control) {
  return getEditRows().indexOf(control.closest("li"));
}

const clickActions = {
  open: () => getElement("file").click(),
  undo: () => studio.undo(),
  redo: () => studio.redo(),
  download: () => studio.download(),
  cancel: () => studio.endOperation(),
  dismiss: () => showMessage(""),
  "clear-strokes": () => studio.clearStrokes(),
  "remove-strokes": () => studio.removeStrokes(),
  "zoom-in": () => studio.viewport.zoomBy(ZOOM_STEP),
  "zoom-out": () => studio.viewport.zoomBy(1 / ZOOM_STEP),
  "zoom-fit": () => studio.viewport.fitImage(),
};
for (const [id, action] of Object.entries(clickActions)) addListener(id, "click", action);

addListener("file", "change", ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that choosing the same file again is a change
  if (file) studio.openPhoto(file);
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  const [file] = event.dataTransfer.files;
  if (file) studio.openPhoto(file);
});

window.addEventListener("beforeunload", (event) => {
  if (studio.hasUnsavedEdits) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const key = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : null;
  if (event.key === "Escape") studio.endOperation();
  else if (key === "y" || (key === "z" && event.shiftKey)) studio.redo();
  else if (key === "z") studio.undo();
  else return;
  event.preventDefault();
});

addListener("toolbar", "change", () => studio.renderControls());
addListener("split", "input", ({ target }) => {
  document.querySelector("main").style.setProperty("--split", target.valueAsNumber / 100);
});
addListener("stage", "pointermove", ({ offsetX, offsetY }) => {
  const width = `${getElement("brush-size").value}px`;
  const position = { left: `${offsetX}px`, top: `${offsetY}px` };
  Object.assign(getElement("brush-cursor").style, { width, ...position });
});

addListener("edits", "input", ({ target }) => {
  if (target.type === "range") target.nextElementSibling.textContent = `${target.value}%`;
});
addListener("edits", "change", ({ target }) => {
  if (target.type !== "range") return studio.setOperator(getEditIndex(target), target.value);
  studio.setStrengths(getEditRows().map((row) => row.querySelector("input").valueAsNumber / 100));
});
addListener("edits", "click", ({ target }) => {
  if (target.matches(".delete")) studio.deleteEdit(getEditIndex(target));
});

studio.renderControls();
