// One open photo and its undo history.
//
// A state is `{edits, preview}`, and enters the history only with its rendered preview. So the
// screen, the metrics and the download always describe the same edits. A method that changes
// the history does nothing once its `signal` is aborted.

import * as api from "./api.js";
import { createMaskThumbnail, isMaskCovered } from "./masks.js";

const MAX_STATE_COUNT = 100;

export class Session {
  #states;
  #stateIndex = 0;
  #nextEditNumber = 1;
  /** The detected distractions, or null until they arrive. */
  proposals = null;
  proposalError = null;
  /** The edits of the last download. */
  savedEdits = null;

  /** Throw if the server rejects `file`. */
  static async validateFile(file) {
    validateFileSize(file, (await api.fetchHealth()).max_upload_bytes);
    await api.validatePhoto(file);
  }

  static async open(file, signal) {
    const { operators, max_upload_bytes: maxBytes } = await api.fetchHealth(signal);
    validateFileSize(file, maxBytes);
    // A copy stays readable if the file is later moved or overwritten.
    const photo = new Blob([await file.arrayBuffer()]);
    const preview = await api.fetchPreview(photo, [], signal);
    const bitmap = await createImageBitmap(preview.image);
    const previewSize = { width: bitmap.width, height: bitmap.height };
    bitmap.close();
    signal.throwIfAborted();
    return new Session(file.name, photo, preview, previewSize, operators);
  }

  constructor(name, photo, original, previewSize, operators) {
    Object.assign(this, { name, photo, original, previewSize, operators });
    this.#states = [{ edits: [], preview: original }];
  }

  get edits() {
    return this.#states[this.#stateIndex].edits;
  }

  get preview() {
    return this.#states[this.#stateIndex].preview;
  }

  get canUndo() {
    return this.#stateIndex > 0;
  }

  get canRedo() {
    return this.#stateIndex < this.#states.length - 1;
  }

  undo() {
    if (this.canUndo) this.#stateIndex--;
  }

  redo() {
    if (this.canRedo) this.#stateIndex++;
  }

  get hasUnsavedEdits() {
    return this.edits.length > 0 && this.edits !== this.savedEdits;
  }

  async loadProposals() {
    this.proposalError = null;
    try {
      const proposals = await api.fetchProposals(this.original.image);
      for (const proposal of proposals) {
        const { mask, box } = proposal;
        proposal.thumbnail = await createMaskThumbnail(mask, this.previewSize, box);
      }
      this.proposals = proposals;
    } catch (error) {
      this.proposalError = error.message;
    }
  }

  /** Return whether `proposal` was accepted, or the masks of the edits cover most of it. */
  isProposalEdited(proposal) {
    if (this.edits.some((edit) => edit.proposal === proposal)) return true;
    return isMaskCovered(proposal.thumbnail, this.edits.map((edit) => edit.thumbnail));
  }

  /** Append an edit of `mask`. `proposal` is the one that it came from, if any. */
  async addEdit(mask, proposal, onProgress, signal) {
    const edit = { number: this.#nextEditNumber, mask, proposal, operator: "auto", strength: 1 };
    edit.thumbnail = await createMaskThumbnail(mask, this.previewSize);
    const result = await api.fetchRecipe(this.photo, this.edits, edit, onProgress, signal);
    await this.#commitEdits([...this.edits, { ...edit, ...result }], signal);
    this.#nextEditNumber++;
  }

  async setOperator(index, operator, onProgress, signal) {
    const edit = { ...this.edits[index], operator };
    const previousEdits = this.edits.slice(0, index);
    const result = await api.fetchRecipe(this.photo, previousEdits, edit, onProgress, signal);
    await this.#commitEdits(this.edits.with(index, { ...edit, ...result }), signal);
  }

  async setStrengths(strengths, signal) {
    const edits = this.edits.map((edit, index) => ({ ...edit, strength: strengths[index] }));
    await this.#commitEdits(edits, signal);
  }

  async deleteEdit(index, signal) {
    await this.#commitEdits(this.edits.toSpliced(index, 1), signal);
  }

  async #commitEdits(edits, signal) {
    const preview = await api.fetchPreview(this.photo, edits, signal);
    signal.throwIfAborted();
    const earlierStates = this.#states.slice(0, this.#stateIndex + 1);
    this.#states = [...earlierStates, { edits, preview }].slice(-MAX_STATE_COUNT);
    this.#stateIndex = this.#states.length - 1;
  }
}

function validateFileSize(file, maxBytes) {
  if (file.size <= maxBytes) return;
  const [actual, expected] = [file.size, maxBytes].map((count) => count.toLocaleString("en"));
  throw new Error(`it has ${actual} bytes, and the server accepts at most ${expected}`);
}
