// The user's actions. At most one operation runs: starting another aborts it.

import * as api from "./api.js";
import { encodeProposalMask, StrokeLayer } from "./masks.js";
import * as rendering from "./rendering.js";
import { getChoice, getElement, setView, showMessage } from "./rendering.js";
import { Session } from "./session.js";
import { Viewport } from "./viewport.js";

const EXTENSIONS_BY_FORMAT = { jpeg: "jpg", tiff: "tif" };

export class Studio {
  #session = null;
  #operation = null;
  #latestFile = null;
  #strokes = new StrokeLayer(getElement("strokes"));
  viewport = new Viewport(getElement("stage"), {
    isDrawing: () => getChoice("tool") !== "select" && !this.#operation,
    onTap: (point) => this.#removeObject(point),
    onStrokeStart: (point) => {
      const width = getElement("brush-size").valueAsNumber / this.viewport.scale;
      this.#strokes.startStroke(point, width, getChoice("tool") === "eraser");
      this.renderControls();
    },
    onStrokeMove: (point) => this.#strokes.extendStroke(point),
    onStrokeCancel: () => {
      this.#strokes.removeLastStroke();
      this.renderControls();
    },
  });

  get hasUnsavedEdits() {
    return this.#session?.hasUnsavedEdits ?? false;
  }

  /** Open `file`. If it is rejected, the current photo, its edits and a running operation stay. */
  async openPhoto(file) {
    this.#latestFile = file;
    if (this.#operation) {
      const error = await Session.validateFile(file).catch((error) => error);
      if (file !== this.#latestFile) return;
      if (error) return showMessage(formatOpenError(file, error));
    }
    if (this.hasUnsavedEdits && !confirm(`Open “${file.name}” and discard the unsaved edits?`)) {
      return;
    }
    return this.#runOperation("Opening", async (signal) => {
      const session = await Session.open(file, signal).catch((error) => {
        throw new Error(formatOpenError(file, error), { cause: error });
      });
      this.#session = session;
      for (const id of ["stage", "panel"]) getElement(id).hidden = false;
      getElement("placeholder").hidden = true;
      getElement("toolbar").disabled = false;
      this.viewport.fitImage(session.previewSize);
      this.#strokes.resetSize(session.previewSize);
      setView("attention");
      this.#loadProposals();
    });
  }

  removeStrokes() {
    return this.#runOperation("Removing", async (signal) => {
      const mask = await this.#strokes.encodeMask();
      if (!mask) throw new Error("Brush over the object first.");
      await this.#addEdit(mask, null, signal);
      this.#strokes.clearStrokes();
    });
  }

  clearStrokes() {
    this.#strokes.clearStrokes();
    this.renderControls();
  }

  setOperator(index, operator) {
    return this.#runOperation("Editing", async (signal) => {
      await this.#session.setOperator(index, operator, showProgress, signal);
      showResult();
    });
  }

  /** The sliders stay enabled, so a further change replaces this one. */
  setStrengths(strengths) {
    const run = (signal) => this.#session.setStrengths(strengths, signal);
    return this.#runOperation("Rendering", run, { keepsSlidersEnabled: true });
  }

  deleteEdit(index) {
    return this.#runOperation("Rendering", (signal) => this.#session.deleteEdit(index, signal));
  }

  download() {
    return this.#runOperation("Saving", async (signal) => {
      const { photo, edits, name } = this.#session;
      const metadata = !getElement("drop-metadata").checked;
      const { file, losses } = await api.fetchResult(photo, edits, metadata, signal);
      const format = file.type.replace("image/", "");
      const link = document.createElement("a");
      link.href = rendering.assignObjectUrl("download", file);
      const stem = name.replace(/\.[^.]*$/, "");
      link.download = `${stem}-recsal.${EXTENSIONS_BY_FORMAT[format] ?? format}`;
      link.click();
      this.#session.savedEdits = edits;
      if (losses.length) showMessage(`The saved file lacks ${losses.join(" and ")}.`);
    });
  }

  /** Undo the latest of: the running operation, a stroke, or a change to the edits. */
  undo() {
    if (this.#operation) return this.endOperation();
    if (this.#strokes.hasStrokes) this.#strokes.removeLastStroke();
    else this.#session?.undo();
    this.#renderPage();
  }

  redo() {
    if (this.#operation) return;
    this.#session?.redo();
    this.#renderPage();
  }

  /** Abort the running operation, if it has not finished, and show the current state. */
  endOperation() {
    this.#operation?.controller.abort();
    this.#operation = null;
    rendering.showHighlight(null);
    this.#renderPage();
  }

  renderControls() {
    rendering.renderControls(this.#session, this.#operation, this.#strokes.hasStrokes);
  }

  #removeObject(point) {
    if (this.#operation || getChoice("tool") !== "select") return;
    return this.#runOperation("Removing", async (signal) => {
      const mask = await api.fetchObjectMask(this.#session.preview.image, point, signal);
      await this.#addEdit(mask, null, signal);
    });
  }

  #removeProposal(proposal) {
    return this.#runOperation("Removing", async (signal) => {
      const mask = await encodeProposalMask(proposal, this.#session.previewSize);
      await this.#addEdit(mask, proposal, signal);
    });
  }

  async #addEdit(mask, proposal, signal) {
    signal.throwIfAborted();
    rendering.showHighlight(mask);
    await this.#session.addEdit(mask, proposal, showProgress, signal);
    showResult();
    getElement("panel").parentElement.scrollTop = 0;
  }

  async #runOperation(label, run, { keepsSlidersEnabled = false } = {}) {
    this.#operation?.controller.abort();
    const controller = new AbortController();
    this.#operation = { controller, keepsSlidersEnabled };
    getElement("activity-label").textContent = `${label}…`;
    getElement("progress").removeAttribute("value");
    showMessage("");
    this.renderControls();
    try {
      await run(controller.signal);
      if (this.#session.proposalError) this.#loadProposals(); // the server answers again
    } catch (error) {
      if (!controller.signal.aborted) showMessage(error.message);
    }
    if (!controller.signal.aborted) this.endOperation();
  }

  async #loadProposals() {
    await this.#session.loadProposals();
    this.#renderProposals();
  }

  #renderPage() {
    if (this.#session) {
      rendering.renderPhoto(this.#session);
      rendering.renderEdits(this.#session);
      this.#renderProposals();
    } else {
      this.renderControls();
    }
  }

  #renderProposals() {
    rendering.renderProposals(this.#session, (proposal) => this.#removeProposal(proposal));
    this.renderControls();
  }
}

function formatOpenError(file, error) {
  return `“${file.name}” was not opened: ${error.message}`;
}

/** Replace the heat map, which would hide a new edit. */
function showResult() {
  if (getChoice("view") === "attention") setView("photo");
}

function showProgress(fraction) {
  getElement("progress").value = fraction;
}
