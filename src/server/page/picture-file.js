// Turns a file into a picture that the server takes.

const MAX_BYTES = 2 * 2 ** 20;
const MAX_SIDE = 2048;
const JPEG_QUALITIES = [0.9, 0.7, 0.5];

/**
 * A file's own `type` comes from its name, which may be wrong.
 * @type {(file: Blob) => Promise<string>} It is empty if the server does not take the format.
 */
async function serverTypeOf(file) {
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 21).arrayBuffer()));
  if (start.startsWith("\xff\xd8\xff")) return "image/jpeg";
  if (start.startsWith("\x89PNG")) return "image/png";
  const isWebp = start.startsWith("RIFF") && start.startsWith("WEBP", 8);
  const isAnimation = start.startsWith("VP8X", 12) && start.charCodeAt(20) & 2;
  return isWebp && !isAnimation ? "image/webp" : "";
}

/** @type {(blob: Blob) => Promise<string>} */
const dataUrlOf = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });

/** @type {(file: Blob) => Promise<ImageBitmap>} */
async function decodeUpright(file) {
  if (file.type !== "image/svg+xml") return createImageBitmap(file);
  // Only an element can draw SVG.
  const image = Object.assign(new Image(), { src: await dataUrlOf(file) });
  await image.decode();
  return createImageBitmap(image, { resizeWidth: image.width, resizeHeight: image.height });
}

/** @type {(bitmap: ImageBitmap) => HTMLCanvasElement} */
function drawToFit(bitmap) {
  const scale = Math.min(1, MAX_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  // The server, too, puts a transparent picture on white.
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, width, height);
  pen.drawImage(bitmap, 0, 0, width, height);
  return canvas;
}

/**
 * PNG comes first, since it keeps the text of a screenshot sharp.
 * @type {(canvas: HTMLCanvasElement, wasJpeg: boolean) => Promise<Blob>}
 */
async function encodeToFit(canvas, wasJpeg) {
  const jpegs = JPEG_QUALITIES.map((quality) => ["image/jpeg", quality]);
  let blob;
  for (const encoding of wasJpeg ? jpegs : [["image/png"], ...jpegs]) {
    blob = await new Promise((resolve) => canvas.toBlob(resolve, ...encoding));
    if (blob.size <= MAX_BYTES) break;
  }
  return blob;
}

/**
 * Resolves to a data URL, with the file's own bytes if they will do. Rejects if the browser cannot decode it.
 * @type {(file: Blob) => Promise<string>}
 */
export async function readPicture(file) {
  const type = await serverTypeOf(file);
  const bitmap = await decodeUpright(file);
  try {
    const willDo = type && file.size <= MAX_BYTES && Math.max(bitmap.width, bitmap.height) <= MAX_SIDE;
    if (willDo) return await dataUrlOf(new Blob([file], { type }));
    return await dataUrlOf(await encodeToFit(drawToFit(bitmap), type === "image/jpeg"));
  } finally {
    bitmap.close();
  }
}
