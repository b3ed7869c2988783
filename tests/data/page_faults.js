// What a reader of the page as it stands could not read, a line each. Evaluated in the browser.
(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});

    // Of colours painted over each other, by the formula of WCAG 2.
    function luminance(colours) {
        for (const colour of colours) {
            canvas.fillStyle = colour;
            canvas.fillRect(0, 0, 1, 1);
        }
        const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
            .map((byte) => byte / 255)
            .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    }

    function lineage(element) {
        return element ? [...lineage(element.parentElement), element] : [];
    }

    function contrast(element) {
        const behind = lineage(element).map((each) => getComputedStyle(each).backgroundColor);
        const pair = [luminance(behind), luminance([...behind, getComputedStyle(element).color])];
        return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
    }

    function spills(element) {
        const card = element.closest(".card") || document.documentElement;
        return !element.closest(".scroll") &&
            element.getBoundingClientRect().right > card.getBoundingClientRect().right + 0.5;
    }

    function faults(element) {
        const style = getComputedStyle(element);
        const hasText = [...element.childNodes].some((node) => node.data && node.data.trim());
        return [
            hasText && contrast(element) < 4.5 && `has a contrast of ${contrast(element)}`,
            element.textContent && style.opacity !== "1" && "is faded",
            spills(element) && "spills",
            element.title && "says something only on hover",
            style.overflowY === "auto" && !element.hasAttribute("tabindex") &&
                "scrolls but takes no focus",
        ].filter(Boolean).map((fault) => `${element.tagName}.${element.className} ${fault}`);
    }

    return [document.body, ...document.body.querySelectorAll("*")]
        .filter((element) => element instanceof HTMLElement && element.offsetWidth > 0)
        .flatMap(faults).join("\n");
})();
