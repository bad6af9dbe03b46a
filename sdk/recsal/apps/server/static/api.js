// The service's endpoints. Aborting a call's `signal` cancels its work on the server.

const CONNECTION_MESSAGE =
  "The server cannot be reached. Your photo and edits are kept: start it again, then retry.";

/** Await a network operation, and replace its error with `CONNECTION_MESSAGE`. */
async function awaitNetwork(promise) {
  try {
    return await promise;
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(CONNECTION_MESSAGE, { cause: error });
  }
}

async function sendRequest(path, options) {
  const response = await awaitNetwork(fetch(path, options));
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The server answered with status ${response.status}.`);
}

/** Post `fields` as a multipart form. An array becomes a repeated field. */
function postForm(path, fields, signal) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) body.append(name, value);
  }
  return sendRequest(path, { method: "POST", body, signal });
}

function decodeBase64(text, type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new Blob([bytes], { type });
}

function createRecipeFields(edits, prefix = "") {
  return {
    [`${prefix}recipe`]: edits.map((edit) => edit.recipe),
    [`${prefix}strength`]: edits.map((edit) => edit.strength),
  };
}

async function* readJsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let incompleteLine = "";
  for (let chunk; !(chunk = await awaitNetwork(reader.read())).done; ) {
    const lines = chunk.value.split("\n");
    lines[0] = incompleteLine + lines[0];
    incompleteLine = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

export async function fetchHealth(signal) {
  return awaitNetwork((await sendRequest("health", { signal })).json());
}

/** Throw unless the server accepts `photo`. A prediction does not queue behind a running edit. */
export async function validatePhoto(photo) {
  await awaitNetwork((await postForm("v1/predict", { photo })).blob());
}

export async function fetchPreview(photo, edits, signal) {
  const response = await postForm("v1/preview", { photo, ...createRecipeFields(edits) }, signal);
  const preview = await awaitNetwork(response.json());
  return {
    ...preview,
    image: decodeBase64(preview.image, "image/jpeg"),
    overlay: decodeBase64(preview.overlay, "image/jpeg"),
  };
}

export async function fetchProposals(photo, signal) {
  const response = await postForm("v1/find", { photo }, signal);
  const { regions } = await awaitNetwork(response.json());
  return regions.map((region) => ({ ...region, mask: decodeBase64(region.mask, "image/png") }));
}

export async function fetchObjectMask(photo, { x, y }, signal) {
  const point = `${Math.floor(x)},${Math.floor(y)}`;
  return awaitNetwork((await postForm("v1/select", { photo, point }, signal)).blob());
}

/** Return the `recipe` and the `regions` of an edit that follows `previousEdits`. */
export async function fetchRecipe(photo, previousEdits, { mask, operator }, onProgress, signal) {
  const previous = createRecipeFields(previousEdits, "previous_");
  const fields = { photo, mask, operator, output: "events", ...previous };
  let result;
  for await (const event of readJsonLines(await postForm("v1/reduce", fields, signal))) {
    if ("detail" in event) throw new Error(event.detail);
    if ("progress" in event) onProgress(event.progress);
    else result = { recipe: decodeBase64(event.recipe, "application/zip"), regions: event.regions };
  }
  if (!result) throw new Error(CONNECTION_MESSAGE);
  return result;
}

/** Return the full-size `file`, and its `losses`: what it lacks of the original. */
export async function fetchResult(photo, edits, metadata, signal) {
  const fields = { photo, metadata, ...createRecipeFields(edits) };
  const response = await postForm("v1/apply", fields, signal);
  const losses = JSON.parse(response.headers.get("Recsal-Losses"));
  return { file: await awaitNetwork(response.blob()), losses };
}
