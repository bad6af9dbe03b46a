// Runs a file from `recsal-export onnx --standalone`, in a browser or in Node.js.
import { InferenceSession, Tensor } from "onnxruntime-web";

/** Load a model from a URL, a path or bytes. */
export const loadModel = (source) => InferenceSession.create(source);

/**
 * Return the size to resize a photo to, for aspect ratios up to 2:1.
 * `size` and `multiple` are the values in the file's metadata, such as "416x320" and 32.
 */
export function getInputSize({ width, height }, size, multiple) {
  const [modelWidth, modelHeight] = size.split("x");
  const scale = Math.sqrt((modelWidth * modelHeight) / (width * height));
  const scaleSide = (side) => Math.max(Math.round((side * scale) / multiple), 2) * multiple;
  return { width: scaleSide(width), height: scaleSide(height) };
}

/** Return the named output tensors for an opaque sRGB `ImageData` of `getInputSize`. */
export function predict(model, { data, width, height }) {
  const rgb = Uint8Array.from(data).filter((_, index) => index % 4 !== 3);
  return model.run({ photos: new Tensor("uint8", rgb, [1, height, width, 3]) });
}
