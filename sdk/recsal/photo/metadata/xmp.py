"""Parsing, merging and splitting XMP packets. Names are matched by namespace, not by prefix."""

import hashlib
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from recsal.photo.metadata.record import decode_text

type Element = etree._Element  # noqa: SLF001 (lxml documents this name)

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
XML = "{http://www.w3.org/XML/1998/namespace}"
NOTE_NAMESPACE = "http://ns.adobe.com/xmp/note/"
EMPTY_PACKET = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF[1:-1]}"/></x:xmpmeta>'
PACKET_HEADER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'.encode()
PACKET_TRAILER = b'<?xpacket end="w"?>'
WRAPPER_INSTRUCTIONS = ("xpacket", "adobe-xap-filters")
XML_DECLARATION = re.compile(r"<\?xml\s[^>]*>")
WIDE_ENCODINGS = ("utf-32-be", "utf-32-le", "utf-16-be", "utf-16-le")
EXTENSION_REFERENCE_BYTES = 256  # reserved for the description that holds HasExtendedXMP


class Field(NamedTuple):
    """A property or a structure's field. RDF stores it as an attribute or a child of `parent`."""

    parent: Element
    qualified_name: str
    element: Element | None

    @property
    def namespace(self) -> str:
        return self.qualified_name.rpartition("}")[0][1:]

    @property
    def name(self) -> str:
        """The local name. An undeclared prefix is still part of `qualified_name`."""
        return self.qualified_name.rpartition("}")[2].rpartition(":")[2]

    def get_text(self) -> str:
        if self.element is None:
            return self.parent.get(self.qualified_name, "")
        return self.element.text or ""

    def set_text(self, text: str) -> None:
        if self.element is None:
            self.parent.set(self.qualified_name, text)
        else:
            self.element.text = text

    def remove(self) -> None:
        if self.element is None:
            del self.parent.attrib[self.qualified_name]
        else:
            self.parent.remove(self.element)


def list_fields(parent: Element) -> list[Field]:
    attributes = [Field(parent, str(name), None) for name in parent.attrib]
    return attributes + [Field(parent, child.tag, child) for child in parent.iterchildren("*")]


def iterate_descriptions(root: Element) -> Iterator[Element]:
    """Yield the elements whose fields are the packet's top-level properties."""
    for container in root.iter(f"{RDF}RDF"):
        yield from container.iterchildren("*")


def parse_packet(packet: bytes) -> tuple[Element | None, bool]:
    """Return the root, or None if nothing can be parsed, and whether the XML is well-formed."""
    encoding = next(
        (name for name in WIDE_ENCODINGS if "<?xpacket".encode(name) in packet[:48]), ""
    )
    text = packet.decode(encoding, "replace") if encoding else decode_text(packet)
    text = XML_DECLARATION.sub("", text[max(text.find("<"), 0) :].replace("\0", ""), count=1)
    if "<!DOCTYPE" in text.partition("xmpmeta")[0]:  # XMP forbids one, and its entities
        return None, False
    parser = etree.XMLParser(recover=True, huge_tree=True, resolve_entities=False)
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError:
        return None, False
    return root, not parser.error_log.filter_from_fatals()


def is_plain_packet(packet: bytes) -> bool:
    """Return whether `packet` is well-formed UTF-8 with only a root element and its wrapper."""
    try:
        root = etree.fromstring(packet, etree.XMLParser(encoding="utf-8", huge_tree=True))
    except etree.XMLSyntaxError:
        return False
    siblings = [*root.itersiblings(), *root.itersiblings(preceding=True)]
    return all(getattr(node, "target", None) in WRAPPER_INSTRUCTIONS for node in siblings)


def serialize_element(root: Element) -> bytes:
    return etree.tostring(root, encoding="utf-8", xml_declaration=False, with_tail=False)


def serialize_packet(root: Element) -> bytes:
    etree.cleanup_namespaces(root)
    return PACKET_HEADER + serialize_element(root) + PACKET_TRAILER


def parse_element(text: str) -> Element:
    return etree.fromstring(text)


def parse_or_create_root(packets: list[bytes]) -> Element:
    """Return the root of the first of `packets`, or an empty one."""
    root = parse_packet(packets[0])[0] if packets else None
    return parse_element(EMPTY_PACKET) if root is None else root


def get_rdf_element(root: Element) -> Element:
    """Return the `rdf:RDF` element, after adding one if `root` has none."""
    for container in root.iter(f"{RDF}RDF"):
        return container
    return etree.SubElement(root, f"{RDF}RDF", nsmap={"rdf": RDF[1:-1]})


def add_description(root: Element, namespaces: dict[str, str]) -> Element:
    about = next((item.get(f"{RDF}about", "") for item in iterate_descriptions(root)), "")
    return etree.SubElement(
        get_rdf_element(root), f"{RDF}Description", {f"{RDF}about": about}, namespaces
    )


def merge_packets(target: Element, source: Element) -> None:
    """Move the properties that `target` lacks from `source` to it."""
    existing = {field.qualified_name for field in _list_properties(target)}
    for field in _list_properties(source):
        if field.qualified_name in existing:
            field.remove()
    get_rdf_element(target).extend(list(iterate_descriptions(source)))


def _list_properties(root: Element) -> list[Field]:
    fields = (field for item in iterate_descriptions(root) for field in list_fields(item))
    return [field for field in fields if not field.qualified_name.startswith((RDF, XML))]


def add_default_property(
    root: Element, prefix: str, namespace: str, name: str, array_type: str | None, text: str
) -> bool:
    """Add a text property, unless it exists. Return whether it was added."""
    qualified_name = f"{{{namespace}}}{name}"
    if any(field.qualified_name == qualified_name for field in _list_properties(root)):
        return False
    element = etree.SubElement(add_description(root, {prefix: namespace}), qualified_name)
    if array_type:
        element = etree.SubElement(etree.SubElement(element, RDF + array_type), f"{RDF}li")
        if array_type == "Alt":
            element.set(f"{XML}lang", "x-default")
    element.text = text
    return True


def split_packet(packet: bytes, max_bytes: int) -> tuple[bytes, bytes, bytes]:
    """Split a packet as JPEG requires, by moving its largest properties to an extension.

    Returns:
        The standard packet of at most `max_bytes`, the extension, and the extension's GUID.
    """
    root, _ = parse_packet(packet)
    if root is None or len(standard := serialize_packet(root)) <= max_bytes:
        return b"" if root is None else standard, b"", b""
    extension = parse_element(EMPTY_PACKET)
    excess_bytes = len(standard) + EXTENSION_REFERENCE_BYTES - max_bytes
    for field in sorted(_list_properties(root), key=_measure_field, reverse=True):
        if excess_bytes <= 0:
            break
        excess_bytes -= _measure_field(field)
        namespaces = {key: uri for key, uri in field.parent.nsmap.items() if uri == field.namespace}
        description = add_description(extension, namespaces)  # type: ignore[arg-type]
        if field.element is None:
            description.set(field.qualified_name, field.get_text())
        else:
            description.append(deepcopy(field.element))
        field.remove()
    if len(serialize_packet(root)) + EXTENSION_REFERENCE_BYTES > max_bytes:
        merge_packets(extension, root)  # the markup around the properties is itself too large
        root = parse_element(EMPTY_PACKET)
    extended = serialize_element(extension)
    guid = hashlib.md5(extended, usedforsecurity=False).hexdigest().upper()
    reference = add_description(root, {"xmpNote": NOTE_NAMESPACE})
    reference.set(f"{{{NOTE_NAMESPACE}}}HasExtendedXMP", guid)
    return serialize_packet(root), extended, guid.encode()


def _measure_field(field: Field) -> int:
    """Return a lower bound of the bytes that `field` takes in its packet."""
    if field.element is None:
        return len(field.name) + len(field.get_text().encode())
    serialized = serialize_element(field.element)
    # The start tag is excluded: on its own, it repeats every inherited namespace declaration.
    return len(serialized) - serialized.index(b">")
