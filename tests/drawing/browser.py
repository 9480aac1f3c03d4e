"""What a reader does with a page, and finds on it."""

SETTLE = "new Promise(x => requestAnimationFrame(() => setTimeout(x)))"
# A formula reads as its plain text.
TEXT = """line => [...line.childNodes].map(x => x.dataset?.text ?? x.textContent).join("")"""
CAPTION = f"""() => [...document.querySelector(".lines").children].map({TEXT}).join("\\n")"""


def settled(page):
    page.evaluate(SETTLE)
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def caption(page):
    return page.evaluate(CAPTION)


def captions(page):
    return page.evaluate(f"""() => {{
        const found = [({CAPTION})()], next = document.querySelector(".next");
        while (next.ariaDisabled === "false") {{
            next.click();
            found.push(({CAPTION})());
        }}
        return found;
    }}""")


def place(page):
    return page.inner_text(".phase"), page.inner_text(".count")


def visible_text(page):
    return page.locator("svg text:not(.unknown, .unknown *)").all_text_contents()


def node(page, name):
    return page.locator(".node").filter(has=page.get_by_text(name, exact=True))


def least_text(page):
    """In pixels on the screen."""
    return settled(page).evaluate("""Math.min(...[...document.querySelectorAll("svg text")].map(
        text => text.getAttribute("font-size") * text.getScreenCTM().a))""")


def is_in_view(locator):
    view, box = locator.evaluate(f"""async (node) => {{
        await {SETTLE};
        return [document.querySelector(".view"), node].map(x => x.getBoundingClientRect().toJSON());
    }}""")
    sides = (("x", "width"), ("y", "height"))
    return all(-1 <= box[x] - view[x] <= view[size] - box[size] + 1 for x, size in sides)
