// Where work is kept: in the browser's storage, which the worker cannot reach, and in links.

const LONGEST_LINK = 200_000; // characters
// Several labs may share a host.
const PREFIX = `autograd_lite lab ${location.pathname.replace(/index\.html$/, "")} `;
const unsaved = new Map(); // what the storage refused

export function load(key) {
  try {
    return unsaved.has(key) ? unsaved.get(key) : JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

// Whether it was stored. Null deletes.
export function save(key, value) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    unsaved.delete(key);
    return true;
  } catch {
    unsaved.set(key, value);
    return false;
  }
}

export const hasUnsavedWork = () => [...unsaved].some(([key, value]) => key.startsWith("text ") && value !== null);

// Calls `listener` with each key that another tab saves.
export function onSavedElsewhere(listener) {
  addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && listener(key.slice(PREFIX.length)));
}

export function linkTo(text, home) {
  const bytes = new TextEncoder().encode(text);
  const base64 = btoa(Array.from(bytes, (x) => String.fromCharCode(x)).join(""));
  const code = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `${linkToProgram(home)}&size=${bytes.length}&code=${code}`;
}

export const linkToProgram = (id) => `${location.href.split("#")[0]}#open=${encodeURIComponent(id).replace("%2F", "/")}`;

// What the address asks for: the id of a program, and perhaps a text for it. It throws if it is damaged.
export function linked() {
  if (location.hash.length > LONGEST_LINK) throw new Error("This link is too long. Ask for the .py file.");
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("size") && !fields.has("code")) return { id: fields.get("open") };
  try {
    const bytes = Uint8Array.from(atob(fields.get("code").replaceAll("-", "+").replaceAll("_", "/")), (x) => x.charCodeAt(0));
    if (bytes.length !== Number(fields.get("size"))) throw new RangeError();
    return { id: fields.get("open"), text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) };
  } catch {
    throw new Error("This link is damaged, or was cut short. Ask for it again.");
  }
}
