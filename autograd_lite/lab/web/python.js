// The page's end of the worker: one request at a time, and a new worker when the old one is lost.

// Milliseconds that a cancelled program gets to end by itself, after Stop and after an edit.
const PATIENCE = { stop: 1500, edit: 10_000 };

// A worker that is loaded from an address obeys only its own response's headers, which a plain host
// does not send. One made from a blob inherits the page's content security policy.
const BOOT = `onmessage = ({ data }) => import(data.script)
  .then((worker) => worker.start(data.downloads))
  .catch((error) => postMessage({ failure: String(error.message) }))`;

export class Python {
  isReady = false;
  #worker = null;
  #current = null;
  #waiting = [];
  #deadline = null;

  // The listeners: onLoading({progress, stage or failure}), onChange() and onLost(isCrash).
  constructor(downloads, listeners) {
    Object.assign(this, { downloads }, listeners);
  }

  get isBusy() {
    return Boolean(this.#current) || this.#waiting.length > 0;
  }

  start() {
    if (!this.#worker) this.restart();
  }

  restart() {
    this.#worker?.terminate();
    clearTimeout(this.#deadline);
    this.isReady = false;
    this.#current = null;
    const boot = URL.createObjectURL(new Blob([BOOT], { type: "text/javascript" }));
    const worker = (this.#worker = new Worker(boot, { type: "module" }));
    worker.onmessage = ({ data }) => worker === this.#worker && this.#hear(data);
    worker.onerror = (event) => {
      event.preventDefault();
      if (worker === this.#worker) this.#hear({ failure: event.message ?? "The worker failed." });
    };
    worker.postMessage({ script: import.meta.resolve("./worker.js"), downloads: this.downloads });
    this.onLoading({ stage: "Loading Python" });
  }

  // `onPart` gets each part of the answer.
  ask(action, values, onPart) {
    this.#waiting.push({ request: JSON.stringify([action, values]), onPart });
    this.start();
    this.#next();
  }

  // Ends all requests. Only after Stop is the rest of the answer heard, which says where it stopped.
  cancel(reason) {
    this.#waiting = [];
    if (this.#current) {
      URL.revokeObjectURL(this.#current.ticket);
      if (reason !== "stop") this.#current.onPart = () => {};
      if (reason === "stop" || !this.#current.isCancelled) {
        clearTimeout(this.#deadline);
        this.#deadline = setTimeout(() => this.#lose(false), PATIENCE[reason]);
      }
      this.#current.isCancelled = true;
    }
    this.onChange();
  }

  #hear(message) {
    if (message.part) return this.#current?.onPart(JSON.parse(message.part));
    if (message.failure && this.isReady) return this.#lose(true);
    if (message.failure) {
      this.#worker.terminate();
      this.#worker = null;
      this.#waiting = [];
    }
    if (!message.done) return this.isReady || this.onLoading(message);
    clearTimeout(this.#deadline);
    URL.revokeObjectURL(this.#current?.ticket);
    this.isReady = true;
    this.#current = null;
    this.#next();
  }

  #lose(isCrash) {
    this.#waiting = this.#current?.isCancelled ? this.#waiting : [];
    this.restart();
    if (!this.#waiting.length) this.onLost(isCrash);
  }

  #next() {
    if (this.isReady && !this.#current && this.#waiting.length) {
      const ticket = URL.createObjectURL(new Blob());
      this.#current = { ...this.#waiting.shift(), ticket };
      this.#worker.postMessage({ request: this.#current.request, ticket });
    }
    this.onChange();
  }
}
