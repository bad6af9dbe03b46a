// Brush strokes, and the black and white PNG masks that the service takes.

const MAX_CANVAS_SIDE_PX = 2048;
const STROKE_COLOR = "#ff2d95";
const MIN_OPAQUE_ALPHA = 128;
const THUMBNAIL_SIDE_PX = 256;
const MIN_COVERED_FRACTION = 0.5;

/** The strokes that have not been applied yet. Points and widths are in preview pixels. */
export class StrokeLayer {
  #context;
  #strokes = [];
  #scale = 1;

  constructor(canvas) {
    this.#context = canvas.getContext("2d");
  }

  get hasStrokes() {
    return this.#strokes.length > 0;
  }

  resetSize({ width, height }) {
    this.#scale = Math.min(1, MAX_CANVAS_SIDE_PX / Math.max(width, height));
    // With the preview's own rounding, this stays within a pixel of the photo's aspect ratio.
    this.#context.canvas.width = Math.max(Math.round(width * this.#scale), 1);
    this.#context.canvas.height = Math.max(Math.round(height * this.#scale), 1);
    this.clearStrokes();
  }

  startStroke(point, width, isEraser) {
    this.#strokes.push({ points: [point], width, isEraser });
    this.extendStroke(point);
  }

  extendStroke(point) {
    const stroke = this.#strokes.at(-1);
    if (!stroke) return; // it was undone while the pointer was down
    stroke.points.push(point);
    this.#drawStroke({ ...stroke, points: stroke.points.slice(-2) });
  }

  removeLastStroke() {
    this.#strokes.pop();
    this.#context.reset();
    for (const stroke of this.#strokes) this.#drawStroke(stroke);
  }

  clearStrokes() {
    this.#strokes = [];
    this.#context.reset();
  }

  /** Return the painted area as a PNG, or null if nothing is painted. */
  async encodeMask() {
    const { canvas } = this.#context;
    const { data } = this.#context.getImageData(0, 0, canvas.width, canvas.height);
    if (!data.some((value, index) => index % 4 === 3 && value >= MIN_OPAQUE_ALPHA)) return null;
    const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    context.drawImage(canvas, 0, 0);
    fillCanvas(context, "white", "source-in");
    return encodeOverBlack(context);
  }

  #drawStroke({ points, width, isEraser }) {
    const context = this.#context;
    context.globalCompositeOperation = isEraser ? "destination-out" : "source-over";
    context.strokeStyle = context.fillStyle = STROKE_COLOR;
    context.lineCap = context.lineJoin = "round";
    context.lineWidth = Math.max(width * this.#scale, 2);
    const scaledPoints = points.map(({ x, y }) => [x * this.#scale, y * this.#scale]);
    // A line of zero length paints nothing, so a tap needs this disc.
    context.beginPath();
    context.arc(...scaledPoints[0], context.lineWidth / 2, 0, 2 * Math.PI);
    context.fill();
    context.beginPath();
    for (const point of scaledPoints) context.lineTo(...point);
    context.stroke();
  }
}

/** Return a proposal's mask, which covers only its box, as a PNG of the preview's size. */
export async function encodeProposalMask({ mask, box: [left, top] }, { width, height }) {
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(await createImageBitmap(mask), left, top);
  return encodeOverBlack(context);
}

/** Return the gray levels of `mask`, resized to a square. It spans `box` of an image of `size`. */
export async function createMaskThumbnail(mask, size, box = [0, 0, size.width, size.height]) {
  const [x0, y0, x1, y1] = box;
  const context = new OffscreenCanvas(THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX).getContext("2d");
  const bitmap = await createImageBitmap(mask);
  context.scale(THUMBNAIL_SIDE_PX / size.width, THUMBNAIL_SIDE_PX / size.height);
  context.drawImage(bitmap, x0, y0, x1 - x0, y1 - y0);
  bitmap.close();
  fillCanvas(context, "black", "destination-over", size);
  const { data } = context.getImageData(0, 0, THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX);
  return data.filter((_, index) => index % 4 === 0);
}

/** Return whether the union of `coveringThumbnails` covers most of `thumbnail`. */
export function isMaskCovered(thumbnail, coveringThumbnails) {
  let [area, coveredArea] = [0, 0];
  thumbnail.forEach((level, index) => {
    if (!level) return;
    area += level;
    coveredArea += Math.min(level, Math.max(0, ...coveringThumbnails.map((other) => other[index])));
  });
  return coveredArea > MIN_COVERED_FRACTION * area;
}

function encodeOverBlack(context) {
  fillCanvas(context, "black", "destination-over");
  return context.canvas.convertToBlob({ type: "image/png" });
}

function fillCanvas(context, color, compositeOperation, { width, height } = context.canvas) {
  context.globalCompositeOperation = compositeOperation;
  context.fillStyle = color;
  context.fillRect(0, 0, width, height);
}
