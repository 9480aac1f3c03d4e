"""What a person does in the lab, and what they see."""

PROJECTOR = {"width": 1280, "height": 720}


class Visitor:
    def __init__(self, tab, address, downloads):
        self.tab, self.address, self.downloads, self.errors = tab, address, downloads, []
        tab.set_default_timeout(60_000)
        tab.on("pageerror", lambda error: self.errors.append(error))
        # Notes each status, and whether there was a graph and a verdict before Python had loaded.
        tab.add_init_script("""{
          window.seen = [];
          new MutationObserver(() => document.body?.dataset.state === "loading" && seen.push({
            status: document.getElementById("status").textContent,
            bar: document.getElementById("progress").value,
            nodes: document.querySelectorAll(".node").length,
            verdict: document.getElementById("judgement").textContent,
          })).observe(document, { subtree: true, childList: true });
        }""")
        tab.goto(f"{address}#open=chain")
        tab.wait_for_selector("body[data-state=ready], #notice:visible", timeout=180_000)
        assert not self.text("#notice")
        self.while_loading = tab.evaluate("seen")

    def begin(self):
        self.errors.clear()
        self.wait()
        self.tab.set_viewport_size(PROJECTOR)
        self.tab.evaluate("localStorage.clear(); document.querySelector('dialog[open]')?.close()")

    def wait(self, state="ready"):
        self.tab.wait_for_selector(f"body[data-state={state}]", state="attached")

    def pick(self, name, waits=True):
        self.tab.select_option("#picker", name)
        if waits:
            self.wait()

    def write(self, text, waits=True):
        """In place of the program, as by pasting."""
        self.tab.focus(".cm-content")
        self.tab.keyboard.press("Control+a")
        self.tab.evaluate(
            """(text) => {
              const event = new Event("paste", { bubbles: true, cancelable: true });
              event.clipboardData = { getData: () => text };
              document.activeElement.dispatchEvent(event);
            }""",
            text,
        )
        if waits:
            self.wait()

    def start(self, text, waits=True):
        self.pick("blank", waits=False)
        self.write(text, waits)

    def press(self, selector):
        self.tab.click(selector)
        self.wait()

    def follow(self, link):
        self.tab.evaluate(
            "(link) => new Promise((done) => { onhashchange = () => done(); location = link; })",
            link,
        )

    def text(self, selector):
        return self.tab.text_content(selector)

    def lines(self, selector=".cm-line"):
        return self.tab.locator(selector).all_text_contents()

    @property
    def program(self):
        return "\n".join(self.lines())

    @property
    def verdict(self):
        return "\n".join(self.lines("#judgement p"))

    def node(self, name):
        return self.tab.locator(f".node:has(text:text-is('{name}'))")

    def numbers(self, name):
        """A scalar node's value and gradient, as they are drawn."""
        roles = (self.node(name).locator(f"[data-role={x}] text") for x in ("value", "gradient"))
        return [float(x.all_text_contents()[-1].replace("−", "-")) for x in roles]

    @property
    def loss(self):
        return float(self.text("#loss").split("=")[1].replace("−", "-"))

    def download(self, what):
        """The name and the text of the file. Chromium tells its name, and Firefox just uses it."""
        before, told = set(self.downloads.iterdir()), []
        self.tab.once("download", lambda x: told.append(x.suggested_filename))
        self.tab.click("#downloads")
        self.tab.click(f"#menu button:has-text('{what}')")
        for _ in range(600):
            self.tab.wait_for_timeout(100)
            match list(set(self.downloads.iterdir()) - before):
                case [file] if file.suffix not in (".part", ".crdownload") and file.stat().st_size:
                    return told[0] if told else file.name, file.read_text("utf-8")
        raise TimeoutError(f"The {what} did not download.")
