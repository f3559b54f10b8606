// Calls the server that the page came from. Paths are relative, so it works behind a proxy's prefix.

async function call(path, key, options = {}) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `the server answered with status ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** @typedef {{id: string, status?: "loaded" | "unloaded", sees?: boolean, generates?: boolean}} ModelCard */

/** @type {(key: string) => Promise<ModelCard[]>} */
export async function listModels(key) {
  return (await (await call("v1/models", key)).json()).data;
}

// Yields each chunk of a streamed answer.
export async function* chat(request, key, signal) {
  const body = JSON.stringify({ ...request, stream: true });
  const response = await call("v1/chat/completions", key, { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ""; ; ) {
    const { done, value } = await reader.read();
    if (done) throw new Error("the connection ended before the answer did");
    const lines = (pending + value).split("\n");
    pending = lines.pop();
    for (const line of lines.filter((one) => one.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice("data: ".length));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}
