"""What a reader finds in a picture."""

from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def groups(picture, kind):
    """The lines of text in each node, edge or cluster that has any."""
    found = ElementTree.fromstring(picture.svg).iterfind(f".//{SVG}g[@class='{kind}']")
    texts = ([x.text.replace("\xa0", " ").strip() for x in g.iter(f"{SVG}text")] for g in found)
    return [lines for lines in texts if lines]


def least_text_on_a_slide(picture):
    """In pixels, with the picture scaled to fit 1920 by 1080."""
    svg = ElementTree.fromstring(picture.svg)
    width, height = map(float, svg.get("viewBox").split()[2:])
    least = min(float(text.get("font-size")) for text in svg.iter(f"{SVG}text"))
    return least * min(1920 / width, 1080 / height)
