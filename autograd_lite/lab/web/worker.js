// Runs Python and Graphviz. python.js starts it, and is its only correspondent.

const POLL = 150; // milliseconds between looks at the ticket
const SIGINT = 2;

// A busy worker hears no message, and a plain host cannot allow shared memory. So each request
// has a ticket, a blob's address, which the page revokes to cancel it.
const ticket = { address: null, isRevoked: false, due: Infinity };

// The signal for Python, which asks very often. It is raised once a poll, so that its handler can end.
function signal() {
  if (performance.now() < ticket.due) return 0;
  const began = performance.now();
  try {
    const request = new XMLHttpRequest();
    request.open("GET", ticket.address, false);
    if (!ticket.isRevoked) request.send();
  } catch {
    ticket.isRevoked = true;
  }
  ticket.due = performance.now() + Math.max(POLL, 5 * (performance.now() - began));
  return ticket.isRevoked ? SIGINT : 0;
}

async function downloaded(downloads) {
  const total = Object.values(downloads).reduce((sum, { size }) => sum + size, 0);
  let done = 0;
  const unpacked = async ([name, { file }]) => {
    const response = await fetch(new URL(file, import.meta.url));
    if (!response.ok) throw new Error(`${file} is missing from this site (${response.status})`);
    const counter = new TransformStream({
      transform(chunk, stream) {
        postMessage({ progress: { done: (done += chunk.length), total } });
        stream.enqueue(chunk);
      },
    });
    const stream = response.body.pipeThrough(counter).pipeThrough(new DecompressionStream("gzip"));
    return [name, await new Response(stream).arrayBuffer()];
  };
  return Object.fromEntries(await Promise.all(Object.entries(downloads).map(unpacked)));
}

export async function start(downloads) {
  // Firefox would judge a static import by the policy for workers, which allows only blobs.
  const [files, viz, { loadPyodide }, { default: createPyodideModule }] = await Promise.all([
    downloaded(downloads),
    import("./parts/viz.js").then(({ instance }) => instance()),
    import("./parts/pyodide.js"),
    import("./parts/pyodide.asm.js"),
  ]);
  postMessage({ stage: "Starting Python" });
  // Pyodide fetches these two itself, and is handed what has just arrived.
  const own = { "pyodide.asm.wasm": files.python, "python_stdlib.zip": files.library };
  const { fetch } = globalThis;
  const headers = { "Content-Type": "application/wasm" };
  globalThis.fetch = async (address) => new Response(own[String(address).split("/").pop()], { headers });
  const lockFileContents = new TextDecoder().decode(files.lock);
  const python = await loadPyodide({ indexURL: import.meta.resolve("./"), createPyodideModule, lockFileContents });
  globalThis.fetch = fetch;

  postMessage({ stage: "Loading NumPy" });
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  for (const archive of [files.wheels, files.package]) python.unpackArchive(archive, "zip", { extractDir });
  python.runPython("import numpy.random");

  postMessage({ stage: "Loading autograd_lite" });
  const answer = python.pyimport("autograd_lite.lab.worker.browser").start(
    (dot) => viz.renderString(dot, { format: "svg" }),
    (part) => postMessage({ part }),
    () => ticket.isRevoked,
  );
  python.setInterruptBuffer({ get 0() { return signal(); }, set 0(_) {} });

  globalThis.onmessage = ({ data }) => {
    Object.assign(ticket, { address: data.ticket, isRevoked: false, due: performance.now() + POLL });
    answer(data.request);
    ticket.due = Infinity;
    postMessage({ done: true });
  };
  postMessage({ done: true });
}
