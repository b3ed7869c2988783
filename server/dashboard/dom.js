// Builds and updates elements. Strings only ever become text nodes or attribute values, never
// markup, which is what keeps table names and row values harmless.

function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (name === "style") {
            // The content security policy forbids the attribute, but not the property.
            element.style.cssText = value;
        } else if (value) {
            element.setAttribute(name, value);
        }
    }
    element.append(...present(children));
    return element;
}

function present(children) {
    return children.flat(Infinity).filter((child) => child);
}

// h("p.note", {title: "why"}, ...children). Attributes are optional; falsy children are skipped.
export function h(selector, ...rest) {
    const [tag, ...classes] = selector.split(".");
    const attributes = rest[0] && rest[0].constructor === Object ? rest.shift() : {};
    return fill(document.createElement(tag), {class: classes.join(" "), ...attributes}, rest);
}

// Makes a part that scrolls reachable by keyboard.
export function scrollable(label) {
    return {tabindex: "0", role: "region", "aria-label": label};
}

export function svg(tag, attributes, ...children) {
    return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function copyAttributes(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
        const value = fresh.getAttribute(name);
        if (name === "open") {
            continue; // The reader's choice.
        }
        if (value === null) {
            old.removeAttribute(name);
        } else if (value !== old.getAttribute(name)) {
            fill(old, {[name]: value}, []);
        }
    }
}

// Makes `children` the content of `parent`, keeping the nodes that it can, so that an update does
// not disturb a selection, the focus or an open disclosure.
export function patch(parent, ...children) {
    const nodes = present(children).map((item) => (item instanceof Node ? item : new Text(item)));
    nodes.forEach((fresh, i) => {
        const old = parent.childNodes[i];
        if (!old) {
            parent.append(fresh);
        } else if (old.nodeName !== fresh.nodeName) {
            old.replaceWith(fresh);
        } else if (old instanceof Element) {
            copyAttributes(old, fresh);
            patch(old, ...fresh.childNodes);
        } else if (old.data !== fresh.data) {
            old.data = fresh.data;
        }
    });
    while (parent.childNodes.length > nodes.length) {
        parent.lastChild.remove();
    }
}
